"""Checks of deploy/, the image and the packages against real tools. scripts/test-deploy runs them."""

import sys
from pathlib import Path

import pytest

sys.path += [str(Path(__file__).resolve().parents[2] / directory) for directory in ("tests/e2e", "loadtest")]
pytest.register_assert_rewrite("bank", "harness", "tools")

from harness import SOURCE  # noqa: E402
from tools import output  # noqa: E402


@pytest.fixture(scope="session")
def clone(tmp_path_factory) -> Path:
    """What is committed, and nothing else."""
    directory = tmp_path_factory.mktemp("clone")
    output("git", "clone", "--quiet", SOURCE, directory)
    return directory
