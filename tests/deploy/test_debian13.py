"""Debian 13 has another compiler, another Boost, and llhttp 9 as a library."""

from newcomer import follow_the_readme


def test_the_readmes_commands_work_in_a_bare_debian_13(clone):
    print(follow_the_readme("trixie", clone))
