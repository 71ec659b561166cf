"""The check behind `scripts/lint layers`, on small trees that break each of its rules."""

import subprocess
import sys

from harness import SOURCE

HEADERS = [
    *(f"{layer}/private.h" for layer in ("app", "config", "handlers", "server", "runtime", "tests")),
    *(f"{layer}/include/weft/{layer}.h" for layer in ("app", "server", "runtime")),
]
ALLOWED = [
    ("app/a.cc", '"config/private.h"'),
    ("app/a.cc", '"server/private.h"'),
    ("handlers/a.cc", '"private.h"'),
    ("handlers/a.cc", "<weft/server.h>"),
    ("examples/a.cc", "<weft/app.h>"),
    ("server/a.cc", '"runtime/private.h"'),
    ("server/a.cc", "<openssl/ssl.h>"),
    ("server/include/weft/a.h", "<weft/runtime.h>"),
    ("server/include/weft/a.h", "<string_view>"),
]
FORBIDDEN = [
    ("runtime/a.cc", '"server/private.h"', "runtime/ may not depend on server/"),
    ("runtime/a.cc", '"../server/private.h"', "runtime/ may not depend on server/"),
    ("runtime/a.cc", "<weft/server.h>", "runtime/ may not depend on server/"),
    ("server/a.cc", '"handlers/private.h"', "server/ may not depend on handlers/"),
    ("server/a.cc", '"config/private.h"', "server/ may not depend on config/"),
    ("handlers/a.cc", "<weft/app.h>", "handlers/ may not depend on app/"),
    ("config/a.cc", "<weft/runtime.h>", "config/ may not depend on runtime/"),
    ("app/a.cc", '"tests/private.h"', "app/ may not depend on tests/"),
    ("handlers/a.cc", '"server/private.h"', "handlers/ may use only public headers"),
    ("examples/a.cc", '"app/private.h"', "examples/ may use only public headers"),
    ("server/include/weft/a.h", '"server/private.h"', "a public header may not include a private one"),
    ("server/include/weft/a.h", "<openssl/ssl.h>", "a public header may not expose a dependency"),
    ("server/include/weft/a.h", "<llhttp.h>", "a public header may not expose a dependency"),
]


def check(tree, cases) -> subprocess.CompletedProcess:
    for name in [*HEADERS, *(case[0] for case in cases)]:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).touch()
    for name, include, *_ in cases:
        with (tree / name).open("a") as file:
            print("#include", include, file=file)
    command = [sys.executable, SOURCE / "scripts/check_layers.py", *{case[0] for case in cases}]
    return subprocess.run(command, cwd=tree, capture_output=True, text=True)


def test_includes_that_point_down_pass(tmp_path):
    result = check(tmp_path, ALLOWED)
    assert (result.returncode, result.stderr) == (0, "")


def test_each_include_against_the_layers_fails_with_its_reason(tmp_path):
    result = check(tmp_path, FORBIDDEN)
    assert result.returncode == 1
    found = [line.split(": ") for line in result.stderr.splitlines()]
    assert sorted((place.partition(":")[0], name, reason) for place, name, reason in found) == sorted(
        (file, include[1:-1], reason) for file, include, reason in FORBIDDEN
    )
