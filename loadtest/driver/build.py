"""Builds weft, the peers and the probe."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from .errors import BenchmarkError, UnavailableError
from .process import output_of
from .report import progress

SOURCES = Path(__file__).resolve().parents[1]
ROOT = SOURCES.parent
_PROGRAMS = ROOT / "build/loadtest"
_TUNED = ROOT / "build/run"
_DEBIAN_GO = "/usr/share/gocode"
_DEBIAN_CRATES = "/usr/share/cargo/registry"


def find_tool(name: str, how_to_get: str) -> str:
    # Debian puts nginx in sbin, which only root has on its PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        raise UnavailableError(f"{name} is not installed; get it with {how_to_get}")
    return path


def cxx() -> str:
    return find_tool(os.environ.get("CXX", "c++"), "`apt install g++`")


def go() -> str:
    return find_tool("go", "`apt install golang-go`, or a current release from go.dev")


def cargo() -> str:
    return find_tool("cargo", "`scripts/setup bench`")


@cache
def cxx_program(source: str, *libraries: str) -> Path:
    program = _program_for(source)
    inputs = [SOURCES / source, *(SOURCES / source).parent.glob("*.h")]
    if not program.exists() or program.stat().st_mtime < max(file.stat().st_mtime for file in inputs):
        output_of(cxx(), "-std=c++20", "-O2", "-Wall", "-Wextra", "-o", program, SOURCES / source, *libraries)
    return program


@cache
def go_program(source: str, *, with_debian_packages: bool = False) -> Path:
    # With no go.mod, the runtime has the defaults of the installed release, such as sizing to a quota.
    program = _program_for(source)
    packages = {"GO111MODULE": "off", "GOPATH": _DEBIAN_GO} if with_debian_packages else {}
    progress(f"building {source}")
    output_of(go(), "build", "-o", program, SOURCES / source, environment={**os.environ, **packages})
    return program


def rust_program(name: str) -> Path:
    return _rust_programs() / name


@cache
def _rust_programs() -> Path:
    # Cargo writes beside the manifest, so it is given a copy. Only a change of content causes a build.
    project = _PROGRAMS / "rust"
    project.mkdir(parents=True, exist_ok=True)
    for source in (SOURCES / "peers/rust").iterdir():
        copy = project / source.name
        if not copy.exists() or copy.read_bytes() != source.read_bytes():
            shutil.copyfile(source, copy)
    progress("building peers/rust, which takes a minute or two the first time")
    output_of(
        *(cargo(), "build", "--release", "--offline", "--manifest-path", project / "Cargo.toml"),
        *("--target-dir", project / "target"),
        *("--config", "source.crates-io.replace-with='debian'"),
        *("--config", f"source.debian.directory='{_DEBIAN_CRATES}'"),
    )
    return project / "target/release"


def debian_version(package: str) -> str:
    """The upstream version of a package that a peer is built from."""
    with suppress(BenchmarkError, FileNotFoundError):
        if version := output_of("dpkg-query", "--show", "--showformat=${source:Upstream-Version}", package):
            return version
    raise UnavailableError(f"Debian's {package} is not installed; get it with `scripts/setup bench`")


@cache
def tuned_weft() -> Path:
    progress(f"building weft in {_TUNED.relative_to(ROOT)}")
    output_of(_cmake(), "-S", ROOT, "-B", _TUNED, "-DBUILD_TESTING=OFF")
    _build_tuned()
    return _TUNED / "weft"


def tuned_target(target: str) -> None:
    """Builds a program beside weft that the default build may leave out."""
    try:
        tuned_weft()
        _build_tuned("--target", target)
    except BenchmarkError as error:
        raise UnavailableError(
            f"`cmake --build build/run --target {target}` failed; try `scripts/setup bench`"
        ) from error


def _build_tuned(*options: str) -> None:
    output_of(_cmake(), "--build", _TUNED, "--parallel", str(len(os.sched_getaffinity(0))), *options)


def _cmake() -> str:
    return find_tool("cmake", "`scripts/setup`")


def _program_for(source: str) -> Path:
    _PROGRAMS.mkdir(parents=True, exist_ok=True)
    return _PROGRAMS / Path(source).stem
