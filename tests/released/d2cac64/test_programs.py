"""The release's programs do what its docs say."""

import pytest
from running import PROGRAMS, run


@pytest.mark.parametrize("program", ["api", "starter_test"])
def test_it_passes_its_own_checks(program):
    result = run(PROGRAMS / program)
    assert result.returncode == 0, result.stderr


def test_the_starter(start):
    assert start(program=PROGRAMS / "starter").ask("/hello/Ada").text == "Hello, Ada\n"
