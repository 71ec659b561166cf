"""The installed libraries hold only machine code, so any compiler links them without compiling weft again."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("E2E_BUILD_DIR", HERE.parents[1] / "build/release"))


def output(*command) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", directory)
    yield directory
    shutil.rmtree(directory)


def test_the_libraries_hold_no_bytecode(prefix):
    archives = list(prefix.rglob("*.a"))
    assert archives
    for archive in archives:
        # readelf itself fails on Clang's bytecode.
        sections = output("readelf", "--section-headers", "--wide", archive)
        assert not re.search(r"\.gnu\.lto_|\.llvm\.lto", sections), archive.name


@pytest.mark.parametrize("compiler", ["g++", "clang++-19"])
def test_a_debug_program_links_without_lto_and_serves(prefix, tmp_path, compiler):
    options = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        "-DCMAKE_BUILD_TYPE=Debug",
    ]
    output("cmake", "-S", HERE / "project", "-B", tmp_path, "-G", "Ninja", *options)
    assert "-flto" not in output("ninja", "-C", tmp_path, "-t", "commands")
    output("ninja", "-C", tmp_path)
    assert output(tmp_path / "user") == "418\n"
    assert "weft" in output(tmp_path / "user", "--version")
    assert output(tmp_path / "service") == '201 {"stars":5,"title":"Tea"} application/json\n'


@pytest.mark.parametrize(("options", "flags"), [([], {"-O3", "-g1"}), (["-DCMAKE_BUILD_TYPE=Debug"], {"-g"})])
def test_the_starter_is_optimised_with_line_tables_by_default(prefix, tmp_path, options, flags):
    starter = HERE.parents[1] / "examples/starter"
    output("cmake", "-S", starter, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    commands = output("ninja", "-C", tmp_path, "-t", "commands", "starter_routes")
    assert set(re.findall(r"(?<= )-[Og]\d?(?= )", commands)) == flags


@pytest.mark.parametrize(
    ("sanitizer", "bug", "report"),
    [
        ("address", "use-after-free", "heap-use-after-free"),
        pytest.param(
            "thread",
            "race",
            "data race",
            marks=pytest.mark.skipif("WEFT_TEST_SLOW" not in os.environ, reason="it builds weft again"),
        ),
    ],
)
def test_a_sanitizer_reports_a_planted_bug_and_nothing_else(prefix, tmp_path, sanitizer, bug, report):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_FLAGS=-g1 -fsanitize={sanitizer}"]
    output("cmake", "-S", HERE / "project", "-B", tmp_path, "-G", "Ninja", *options)
    output("ninja", "-C", tmp_path, "planted")
    clean, planted = (
        subprocess.run([tmp_path / "planted", each], capture_output=True, text=True) for each in ("none", bug)
    )
    assert (clean.returncode, clean.stdout, clean.stderr) == (0, "3200\n", "")
    assert planted.returncode != 0 and report in planted.stderr and "planted.cc" in planted.stderr
