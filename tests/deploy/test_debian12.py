from newcomer import follow_the_readme


def test_the_readmes_commands_work_in_a_bare_debian_12(clone):
    print(follow_the_readme("bookworm", clone))
