"""Shows weft's fibers in gdb, in a live process or a core file. It needs the symbol table, and no more.

gdb -x weft-gdb.py -p PID            gdb -x weft-gdb.py PROGRAM CORE

weft fibers [TEXT]    Lists them, or those whose line has TEXT
weft bt ID            Shows one's backtrace
"""

# mypy: allow-subclassing-any
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

import gdb

# The words of DebuggerMap, in runtime/state/debugger_map.cc.
FIELDS = (
    *("next_scope", "children", "members", "owner", "request", "account", "account_name"),
    *("next_member", "word", "is_fiber", "wait_site", "waiter_in_fiber", "id", "spawn_site", "stack"),
    *("parked_frame", "memory"),
)
ROOTS = 8
PARKED = 1
MAX_FRAMES = 256


def word(address: int, kind: str = "Q") -> int:
    data = gdb.selected_inferior().read_memory(address, struct.calcsize(kind))
    return int(struct.unpack(kind, data)[0])


def text(address: int) -> str:
    pointer = gdb.Value(address).cast(gdb.lookup_type("char").pointer())
    return "".join(c if c.isprintable() else "?" for c in pointer.string(errors="replace"))


def site(location: int) -> str:
    """A std::source_location points to a file's name, a function's name and a line."""
    return f"{text(word(location))}:{word(location + 16, 'I')}" if location else "?"


@dataclass(frozen=True)
class Fiber:
    id: int
    route: str
    spawned_at: str
    is_parked: bool
    waits_at: str
    stack: range  # Empty if it has none.
    parked_frame: int


def find_map() -> int:
    sections = str(gdb.execute("info files", to_string=True))
    if found := re.search(r"(0x\w+) - 0x\w+ is \.weft_map\b", sections):
        return int(found[1], 16)
    raise gdb.GdbError("This is no weft program.")


class Process:
    def __init__(self) -> None:
        address = find_map()
        self.at = {name: word(address + 8 * index) for index, name in enumerate(FIELDS)}
        self.roots = [word(address + 8 * (len(FIELDS) + index)) for index in range(ROOTS)]

    def get(self, address: int, field: str, kind: str = "Q") -> int:
        return word(address + self.at[field], kind)

    def linked(self, address: int, field: str) -> Iterator[int]:
        while address:
            yield address
            address = self.get(address, field)

    def fibers(self, root: int) -> list[Fiber]:
        routes: dict[int, str] = {}
        scopes = [root]
        while scopes:
            scope = scopes.pop()
            scopes.extend(self.linked(self.get(scope, "children"), "next_scope"))
            request = self.get(scope, "request")
            account = request and self.get(request, "account")
            route = text(self.get(account, "account_name")) if account else ""
            waiters = list(self.linked(self.get(scope, "members"), "next_member"))
            # A handler owns its request's scope, and is also a member of a scope that has no route.
            if request == scope and (handler := self.get(scope, "owner")):
                waiters.append(handler)
            for waiter in waiters:
                if self.get(waiter, "is_fiber", "?"):
                    routes[waiter] = route or routes.get(waiter, "")
        return sorted((self.fiber(*each) for each in routes.items()), key=lambda fiber: fiber.id)

    def fiber(self, waiter: int, route: str) -> Fiber:
        address = waiter - self.at["waiter_in_fiber"]
        stack = self.get(address, "stack")
        bottom, size = (self.get(stack, "memory"), self.get(stack + 8, "memory")) if stack else (0, 0)
        return Fiber(
            id=self.get(address, "id"),
            route=route,
            spawned_at=site(self.get(address, "spawn_site")),
            is_parked=bool(self.get(waiter, "word", "I") & PARKED),
            waits_at=site(self.get(waiter, "wait_site")),
            stack=range(bottom, bottom + size),
            parked_frame=stack and self.get(stack, "parked_frame"),
        )


def threads_by_stack_pointer() -> dict[int, gdb.InferiorThread]:
    """A preempted thread is on its signal stack, so each frame counts."""
    found = {}
    selected = gdb.selected_thread()
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(16):
            if frame is not None:
                found[int(frame.read_register("sp"))] = thread
                frame = frame.older()
    selected.switch()
    return found


def thread_of(fiber: Fiber, threads: dict[int, gdb.InferiorThread]) -> gdb.InferiorThread | None:
    if fiber.is_parked:
        return None
    return next((thread for pointer, thread in threads.items() if pointer in fiber.stack), None)


def describe(fiber: Fiber, thread: gdb.InferiorThread | None) -> str:
    if fiber.is_parked:
        state = f"waits at {fiber.waits_at}" if fiber.stack else "hibernates"
    else:
        state = f"is on thread {thread.num}" if thread else "is runnable"
    return f"fiber {fiber.id} {state}; spawned at {fiber.spawned_at}" + (
        fiber.route and f"; route {fiber.route}"
    )


def calls_at(address: int) -> Iterator[str]:
    """Those that were inlined first, where the line tables tell."""
    try:
        block = gdb.block_for_pc(address)
    except RuntimeError:
        block = None
    line = gdb.find_pc_line(address)
    place = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
    names = []
    while block is not None:
        if block.function is not None:
            names.append(block.function.print_name)
        block = block.superblock
    symbol = str(gdb.execute(f"info symbol {address}", to_string=True)).partition(" in section")[0].strip()
    for name in [*names[:-1], symbol]:
        yield name + place
        place = ""


def print_parked_stack(fiber: Fiber) -> None:
    frame = fiber.parked_frame
    for number in range(MAX_FRAMES):
        if frame not in fiber.stack or not (return_address := word(frame + 8)):
            return
        for call in calls_at(return_address - 1):
            print(f"#{number:<2} {return_address:#018x} in {call}")
        frame = word(frame)


class Weft(gdb.Command):
    """weft fibers [TEXT]: list the fibers.
    weft bt ID [RUNTIME]: show a fiber's backtrace. The first runtime is the default."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        words: list[str] = gdb.string_to_argv(argument)
        match words:
            case ["fibers", *wanted]:
                self.list_fibers(" ".join(wanted))
            case ["bt", fiber] if fiber.isdigit():
                self.backtrace(int(fiber), 1)
            case ["bt", fiber, runtime] if fiber.isdigit() and runtime.isdigit():
                self.backtrace(int(fiber), int(runtime))
            case _:
                raise gdb.GdbError("usage: weft fibers [TEXT], or weft bt ID [RUNTIME]")

    def list_fibers(self, wanted: str) -> None:
        process, threads = Process(), threads_by_stack_pointer()
        for number, root in enumerate(process.roots, start=1):
            if root:
                lines = (describe(fiber, thread_of(fiber, threads)) for fiber in process.fibers(root))
                print(f"runtime {number}", *(f"  {line}" for line in lines if wanted in line), sep="\n")

    def backtrace(self, wanted: int, runtime: int) -> None:
        process = Process()
        root = process.roots[runtime - 1] if 1 <= runtime <= ROOTS else 0
        fiber = next((each for each in process.fibers(root) if each.id == wanted), None) if root else None
        if fiber is None:
            raise gdb.GdbError(f"Runtime {runtime} has no fiber {wanted}.")
        thread = thread_of(fiber, threads_by_stack_pointer())
        print(describe(fiber, thread))
        if thread:
            gdb.execute(f"thread apply {thread.num} -q backtrace")
        else:
            print_parked_stack(fiber)


Weft("weft", gdb.COMMAND_STACK)
