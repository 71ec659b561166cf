"""Open-loop Poisson arrivals, for costly requests at up to about a thousand a second.

A request is sent when it is due, on a new connection if none is idle, and is timed from then.
"""

import http.client
import math
import random
import select
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from . import client
from .errors import BenchmarkError
from .stats import percentile

SERVED, REFUSED, UNANSWERED = 200, 503, 0

Event = tuple[float, Callable[[], object]]  # Seconds into the run, and what to do then.


@dataclass(frozen=True)
class Outcome:
    due: float  # Seconds into the run.
    status: int
    ms: float  # Infinite if it was never answered.

    @property
    def ended(self) -> float:
        return self.due + self.ms / 1000


@dataclass
class Stream:
    target: str
    per_second: float
    seconds: float
    start: float = 0
    fields: str = ""
    patience: float | None = None  # After this many seconds, a client hangs up.
    outcomes: list[Outcome] = field(default_factory=list)

    def due_times(self) -> list[float]:
        """A Poisson process, given its count. So a short run offers exactly its rate, and always alike."""
        dice = random.Random(f"{self.target} {self.per_second} {self.seconds} {self.fields}")
        count = max(1, round(self.per_second * self.seconds))
        return sorted(self.start + dice.uniform(0, self.seconds) for _ in range(count))

    def having(self, status: int) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == status]

    def percent(self, status: int) -> float:
        return 100 * len(self.having(status)) / len(self.outcomes)

    def latency(self, percent: float, status: int | None = None) -> float:
        outcomes = self.outcomes if status is None else self.having(status)
        return percentile([outcome.ms for outcome in outcomes] or [math.inf], percent)


def offer(port: int, streams: Sequence[Stream], *, grace: float = 3, events: Sequence[Event] = ()) -> None:
    """Fills in the streams' outcomes. It waits `grace` seconds for answers after the last request."""
    with ExitStack() as stack:
        run = _Run(port, stack)
        sends: list[Event] = [
            (due, partial(run.send, stream, due)) for stream in streams for due in stream.due_times()
        ]
        hang_ups: list[Event] = [
            (due + stream.patience, partial(run.hang_up, stream, due))
            for stream in streams
            if stream.patience
            for due in stream.due_times()
        ]
        agenda = deque(sorted([*sends, *hang_ups, *events], key=lambda event: event[0]))
        end = agenda[-1][0] + grace
        while agenda or (run.waiting.get_map() and run.now() < end):
            run.receive(until=agenda[0][0] if agenda else end)
            while agenda and agenda[0][0] <= run.now():
                agenda.popleft()[1]()
        for key in run.waiting.get_map().values():
            _, stream, due = key.data
            stream.outcomes.append(Outcome(due, UNANSWERED, math.inf))


class _Run:
    def __init__(self, port: int, stack: ExitStack) -> None:
        self.waiting = stack.enter_context(selectors.EpollSelector())
        self._port, self._stack = port, stack
        self._idle: list[socket.socket] = []
        self._asked: dict[tuple[int, float], socket.socket] = {}  # By the stream's id and the due time.
        self._start: float | None = None

    def now(self) -> float:
        """Seconds since the first call."""
        self._start = self._start or time.monotonic()
        return time.monotonic() - self._start

    def send(self, stream: Stream, due: float) -> None:
        connection = self._idle.pop() if self._idle else self._stack.enter_context(client.connect(self._port))
        connection.sendall(client.request(self._port, stream.target, fields=stream.fields))
        self.waiting.register(connection, selectors.EVENT_READ, (connection, stream, due))
        self._asked[id(stream), due] = connection

    def hang_up(self, stream: Stream, due: float) -> None:
        if connection := self._asked.pop((id(stream), due), None):
            self.waiting.unregister(connection)
            connection.close()
            stream.outcomes.append(Outcome(due, UNANSWERED, math.inf))

    def receive(self, until: float) -> None:
        select.select(
            [self.waiting], [], [], max(0, until - self.now())
        )  # epoll's own timeout is in whole ms.
        for key, _ in self.waiting.select(0):
            connection, stream, due = key.data
            self.waiting.unregister(connection)
            self._asked.pop((id(stream), due), None)
            status, is_open = _read_response(connection)
            if status not in (SERVED, REFUSED, UNANSWERED):
                raise BenchmarkError(f"GET {stream.target} answered {status}")
            ms = math.inf if status == UNANSWERED else 1000 * (self.now() - due)
            stream.outcomes.append(Outcome(due, status, ms))
            if is_open:
                self._idle.append(connection)
            else:
                connection.close()


def _read_response(connection: socket.socket) -> tuple[int, bool]:
    """The status, and whether the connection can be used again."""
    with http.client.HTTPResponse(connection) as response:
        try:
            response.begin()
            response.read()
        except (OSError, http.client.HTTPException):
            return UNANSWERED, False
        return response.status, not response.will_close
