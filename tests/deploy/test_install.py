"""A user's project, in a bare Debian 12, takes weft from the .deb or from git."""

import json

import pytest
from bank import assert_grpc_reaches_postgres
from tools import Container, contained, debian, fetch_beside

BUILD = "cmake --build /build --parallel $(nproc)"


@pytest.fixture
def user(clone):
    with Container(debian("bookworm")) as container:
        container.copy(clone / "tests/deploy/consumer", "/project")
        container.copy(clone / "examples/hello.cc", "/project/")
        container.copy(clone / "loadtest/bank.cc", "/project/")
        yield container


def assert_hello_serves(container: Container) -> None:
    with contained(container, "/build/hello") as server:
        assert fetch_beside(server, 8080, "/hello/weft") == (200, "Hello, weft")


def test_find_package_after_installing_the_deb(clone, user):
    with Container(debian("bookworm")) as builder:
        builder.copy(clone, "/src")
        builder.run(f"/src/scripts/setup build; cmake -S /src -B /build -DBUILD_TESTING=OFF; {BUILD}")
        builder.run("cd /build; cpack")
        (package,) = (builder.root / "build").glob("weft_*.deb")
        print(f"{package.name} is {package.stat().st_size / 1e6:.1f} MB")
        user.copy(package, "/weft.deb")

    user.install("/weft.deb cmake g++ make")
    assert user.run("weft --version").startswith("weft ")
    user.run(f"cmake -S /project -B /build; {BUILD}")
    assert_hello_serves(user)
    assert not (user.root / "build/bank").exists()

    user.install("libhiredis-dev libpq-dev libprotobuf-dev")
    user.run(f"cmake -S /project -B /build; {BUILD}")
    assert_grpc_reaches_postgres(user, "/build/bank")


def test_fetch_content_builds_no_tests_and_changes_no_flags(clone, user):
    user.copy(clone, "/weft")
    user.run("/weft/scripts/setup build")
    user.install("git")
    options = "-DWEFT_GIT_URL=file:///weft -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_UNITY_BUILD=ON"
    user.run(f"cmake -S /project -B /build {options}")

    entries = json.loads((user.root / "build/compile_commands.json").read_text())
    assert not [entry["file"] for entry in entries if "/tests/" in entry["file"]]
    (bystander,) = (entry["command"] for entry in entries if entry["file"].endswith("bystander.cc"))
    assert [word for word in bystander.split() if word.startswith("-")] == ["-o", "-c"]

    user.run(BUILD)
    assert not (user.root / "build/_deps/weft-build/weft").exists()
    assert_hello_serves(user)
    assert_grpc_reaches_postgres(user, "/build/bank")
