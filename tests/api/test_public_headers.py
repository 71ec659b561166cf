"""What a user's compiler makes of the public headers. CXX names it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
ROOTS = sorted(TOP.glob("*/include"))
HEADERS = sorted(str(file.relative_to(root)) for root in ROOTS for file in root.rglob("*.h"))

# Each is a statement, and a part of what the compiler must say about it.
NO_ARGUMENTS = "takes no arguments: capture what it needs"
CAPTURE = "Capture the arguments in a lambda"
NAME_IT = "name it, or it ends at once"
MISTAKES = [
    ("go([](int) {});", NO_ARGUMENTS),
    ("detach(weft::daemon, [](int) {});", NO_ARGUMENTS),
    ("group.spawn([](int) {});", NO_ARGUMENTS),
    ("async([](int) { return 1; }).get();", NO_ARGUMENTS),
    ("blocking([](int) {});", NO_ARGUMENTS),
    ("run([](int) {});", NO_ARGUMENTS),
    ("testing::run([](int) {});", NO_ARGUMENTS),
    ("Once{}.call([](int) {});", NO_ARGUMENTS),
    ("select(on_send(channel, 1, [](int) {}));", NO_ARGUMENTS),
    ("go([](int) {}, 1);", CAPTURE),
    ("detach([](int) {}, 1);", CAPTURE),
    ("group.spawn([](int, int) {}, 1, 2);", CAPTURE),
    ("async([](int) {}, 1);", CAPTURE),
    ("blocking([](int) {}, 1);", CAPTURE),
    ("async([] {});", "dropping a Task cancels it"),
    ("Timeout{1s};", NAME_IT),
    ("Shield{};", NAME_IT),
    ("ContextValue{1};", NAME_IT),
    ("ThreadLock{};", NAME_IT),
    ("EventStream{request, response};", NAME_IT),
    ("WebSocket{request, response};", NAME_IT),
    ("metrics::Registration{nullptr};", NAME_IT),
    ("struct Copied { const std::string text; }; Channel<Copied> copies;", "must move without throwing"),
    ("Channel<const int> constants;", "A Channel holds plain values"),
    ("on_timeout(1s, [] {});", "pass it to select"),
    ("auto kept = on_send(channel, 1, [] {}); select(kept);", "in the call of select itself"),
    ("select(on_receive(channel, [](int) {}));", "takes a std::optional<T>"),
    ("select(on_default([] {}), on_timeout(1s, [] {}));", "one on_timeout or on_default at most"),
    ('routes.get("/", [](Request&) {});', "A handler takes (Request&, Response&)"),
    ('routes.post("/", [](Request, Response) {});', "A handler takes (Request&, Response&)"),
    ('routes.any("/", [](Request&, Response&) { return "Hello"; });', "answer through the Response"),
    ('routes.put("/", [kept = std::make_unique<int>()](Request&, Response&) {});', "in a std::shared_ptr"),
    (
        "routes.use([](Request&, Response&) {});",
        "Middleware takes (Request&, Response&, const Handler& next)",
    ),
    ("routes.use([](Request&, Response&, const Handler&) { return true; });", "answer through the Response"),
    ('Client{}.get("").headers();', "Keep the response in a variable first"),
    ('std::string_view body = Client{}.get("").body();', "in a variable first"),
    ('std::string_view type = *Client{}.get("").header("a");', "in a variable first"),
    ('std::optional<std::string_view> type = Client{}.get("").header("a");', "in a variable first"),
]

# Each comes close to one of the mistakes, or to a warning that weft's own build turns off.
GOOD_USES = [
    "go([] {}, std::source_location::current());",
    "detach(weft::daemon, [] {});",
    "struct Job { Channel<Job> next; std::string text; }; Channel<Job> jobs;",
    "run({.procs = 1}, [] {}); testing::run({.seeds = 1}, [] {});",
    'routes.get("/", [](auto&, auto&) mutable {}, {.cancel_on_hang_up = false});',
    'serve("", routes, {.access_log = true});',
    'Broadcast{}.publish({.name = "tick"});',
    'routes.get("/", [](Request&, Response& reply) { reply.json(Client{}.get("").body()); });',
    'std::string text = Client{}.get("").body(); text = Client{}.get("").body();',
    'auto text = Client{}.get("").body(); const std::string_view view = text; text = view;',
    'std::optional<std::string> type = Client{}.get("").header("a"); type.reset();',
    'if (Client{}.get("").body() == std::string_view{} || Client{}.get("").header("a") == "b") return;',
]


def compile_source(source):
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", "-Wall", "-Wextra", "-Wshadow"]
    command += [f"-I{root}" for root in ROOTS]
    if "clang" in subprocess.check_output([command[0], "--version"], text=True):
        command.append("-ferror-limit=0")
    return subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True).stderr


def program(statements):
    """A function for each statement, which the compiler's messages place in a file "statement_N"."""
    source = """
        #include <weft/http.h>
        #include <weft/metrics/prometheus.h>
        #include <weft/testing.h>
        using namespace std::chrono_literals;
        using namespace weft;
        using namespace weft::http;
        namespace user {
        extern Channel<int> channel;
        extern TaskGroup group;
        extern Router routes;
        extern Request& request;
        extern Response& response;
    """
    for number, statement in enumerate(statements):
        source += f'\n#line 1 "statement_{number}"\nvoid f{number}() {{ {statement} }}'
    return source + "\n}\n"


@pytest.mark.parametrize("name", [name for name in HEADERS if "/detail/" not in name])
def test_header_compiles_alone_without_a_warning(name):
    assert compile_source(f"#include <{name}>\n") == ""


def test_each_mistake_is_told_what_to_do():
    output = compile_source(program(statement for statement, _ in MISTAKES))
    for number, (statement, advice) in enumerate(MISTAKES):
        assert f"statement_{number}:" in output, statement
        # GCC names the statement before the advice, and Clang after it.
        near = re.split(rf"statement_(?!{number}:)\d+:", output)
        assert any(f"statement_{number}:" in part and advice in part for part in near), statement


def test_good_uses_draw_no_warning():
    assert compile_source(program(GOOD_USES)) == ""
