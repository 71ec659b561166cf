"""A real CPU or memory limit, in a cgroup that the test makes."""

import sys
from contextlib import ExitStack, contextmanager

import pytest
from harness import SOURCE

sys.path.insert(0, str(SOURCE / "loadtest"))

from driver.cgroup import limited_to, memory_limited_to
from driver.errors import UnavailableError


@contextmanager
def cgroup_of(cpus):
    """Gives its directory, or skips the test where none can be made."""
    with ExitStack() as stack:
        try:
            path = stack.enter_context(limited_to(cpus)).path
        except UnavailableError as reason:
            pytest.skip(str(reason))
        # On a busy machine, an ordinary share of the CPUs would never reach the limit.
        for name, most in (("cpu.weight", "10000"), ("cpu.shares", "262144")):
            if (path / name).exists():
                (path / name).write_text(most)
        yield path


@contextmanager
def memory_cgroup_of(mebibytes):
    """Skips the test where none can be made, and fails it if the kernel kills anything there."""
    with ExitStack() as stack:
        try:
            cgroup = stack.enter_context(memory_limited_to(mebibytes << 20))
        except UnavailableError as reason:
            pytest.skip(str(reason))
        yield cgroup.path
        assert cgroup.oom_kills() == 0


def inside(cgroup):
    """What to put before a command to run it there."""
    return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', cgroup]
