#!/usr/bin/env python3
"""Checks that includes point only down the layers and their folders, and that what is private stays so.

Usage, from the top of the repository: scripts/check_layers.py FILE...
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Whose headers each directory may include, besides its own.
BELOW: dict[str, set[str]] = {
    "examples": {"app", "data", "server", "runtime"},
    "app": {"config", "handlers", "server", "runtime"},
    "handlers": {"server", "runtime"},
    "data": {"server", "runtime"},
    "server": {"runtime"},
    "runtime": set(),
    "config": {"server", "runtime"},
}
# The folders of a layer, lowest first. A folder may include itself and the folders of earlier rows, but not
# the others in its own row. "." stands for the files at the top of the layer. include/ holds the public
# headers, which every folder may include.
FOLDERS: dict[str, list[set[str]]] = {
    "runtime": [
        {"base"},
        {"log", "cgroup", "stack", "policy", "poll", "reflect"},
        {"account"},
        {"sched"},
        {"context"},
        {"sync", "net", "tracing"},
        {"state"},
        {"diag"},
        {"ext"},
        {"."},
    ],
    "data": [{"call"}, {"postgres", "redis"}],
    "server": [
        {"message"},
        {"metrics", "compression", "forms", "json"},
        {"tls"},
        {"transport"},
        {"pipeline"},
        {"http1", "http2"},
        {"streaming"},
        {"client", "files", "websocket", "sse", "middleware"},
        {"broadcast", "proxy", "otlp", "api", "grpc"},
        {"."},
        {"testing"},
        {"admin/lifecycle"},
        {"admin/debug"},
        {"admin"},
    ],
}
# The only private headers of the runtime that server/ may include.
RUNTIME_EXTENSIONS = Path("runtime/ext")
# Those headers include the scheduler's own, so the compiler would let server/ use these.
RUNTIME_INTERNALS = re.compile(
    r"\b(RuntimeSection|Critical|Worker|Waiter|Scheduler|Scope|Fiber|Timer|PollRecord)\b"
)
# These are written as a user's code would be.
PUBLIC_HEADERS_ONLY = {"config", "examples", "handlers"}
# Besides weft's own, a public header may include only those of the standard library and the C library.
STANDARD_HEADER = re.compile(r"[a-z_]+|(errno|poll|signal|unistd|(arpa|netinet|sys)/\w+)\.h")
# The one exception. No other header includes this one, so a program gets the library only by asking for it.
OPT_IN_DEPENDENCY = ("server/include/weft/http/json.h", "nlohmann/json.hpp")

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')

# Numbers are matched too, so that a digit separator (1'000) does not open a character literal.
NOT_CODE = re.compile(
    r"""
      //[^\n]*
    | /\*.*?\*/
    | \b(?:u8|[uUL])?R"(?P<delimiter>[^\s()]*)\(.*?\)(?P=delimiter)"
    | "(?:\\.|[^"\\\n])*"
    | \b\d[\w']*
    | '(?:\\.|[^'\\\n])*'
    """,
    re.VERBOSE | re.DOTALL,
)


def is_public(file: Path) -> bool:
    return file.parts[1:2] == ("include",)


def resolve(name: str, includer: Path) -> Path | None:
    """The project's file that an include names, if it names one."""
    for directory in (includer.parent, Path(), *(Path(layer, "include") for layer in BELOW)):
        if (directory / name).is_file():
            return Path(os.path.normpath(directory / name))
    return None


def row_of(file: Path) -> int | None:
    """The row of FOLDERS that holds a private file's folder, if any does."""
    folder = str(file.parent.relative_to(file.parts[0]))
    return next((number for number, row in enumerate(FOLDERS[file.parts[0]]) if folder in row), None)


def folder_objection(includer: Path, header: Path) -> str | None:
    """Judges an include between two private files of one layer."""
    own_row, its_row = row_of(includer), row_of(header)
    if own_row is None or includer.parent == header.parent:
        return None  # violations() reports an unknown folder once for each file.
    if its_row is None:
        return f"{header.parent}/ is not a known folder"
    return None if its_row < own_row else f"{includer.parent}/ may not depend on {header.parent}/"


def objection(includer: Path, name: str) -> str | None:
    layer = includer.parts[0]
    header = resolve(name, includer)
    if header is None:
        exposed = is_public(includer) and not STANDARD_HEADER.fullmatch(name)
        exposed = exposed and (str(includer), name) != OPT_IN_DEPENDENCY
        return "a public header may not expose a dependency" if exposed else None
    owner = header.parts[0]
    if owner != layer and owner not in BELOW[layer]:
        return f"{layer}/ may not depend on {owner}/"
    if is_public(header):
        return None
    if is_public(includer):
        return "a public header may not include a private one"
    if owner != layer and layer in PUBLIC_HEADERS_ONLY:
        return f"{layer}/ may use only public headers"
    if layer in ("server", "data") and owner == "runtime" and header.parent != RUNTIME_EXTENSIONS:
        return f"{layer}/ may use only the runtime's public headers and {RUNTIME_EXTENSIONS}/"
    if owner == layer and layer in FOLDERS:
        return folder_objection(includer, header)
    return None


def code_of(text: str) -> str:
    """C++ source without its comments and literals. Line numbers stay the same."""
    return NOT_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), text)


def violations(file: Path) -> Iterator[str]:
    layer = file.parts[0]
    text = file.read_text(encoding="utf-8")
    if layer in FOLDERS and not is_public(file) and row_of(file) is None:
        yield f"{file}:1: {file.parent}/: not a known folder; add it to FOLDERS in scripts/check_layers.py"
    for number, line in enumerate(text.splitlines(), start=1):
        if (include := INCLUDE.match(line)) and (reason := objection(file, include[1])):
            yield f"{file}:{number}: {include[1]}: {reason}"
    if layer == "server":
        for number, line in enumerate(code_of(text).splitlines(), start=1):
            for name in RUNTIME_INTERNALS.findall(line):
                yield f"{file}:{number}: {name}: server/ may not name the runtime's internals"


def main() -> int:
    files = [file for file in map(Path, sys.argv[1:]) if file.parts[0] in BELOW]
    found = [violation for file in files for violation in violations(file)]
    for violation in found:
        print(violation, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
