"""Builds the Dockerfile with buildah, and runs the image as its own configuration says."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from bank import assert_grpc_reaches_postgres
from harness import HOST, SOURCE, wait_until
from tools import ULIMIT, Container, beside, contained, debian, fetch_beside, output, pprof_shares


def build(clone: Path, name: str, *flags: str):
    image = f"localhost/{name}:under-test"
    output(
        *("buildah", "build", "--format=docker", "--isolation=chroot", "--pull-never", ULIMIT),
        *(f"--build-arg=BASE={debian('trixie')}", f"--tag={image}", *flags, clone),
    )
    config = json.loads(output("buildah", "inspect", "--type=image", image))["Docker"]["config"]
    try:
        with Container(image) as container:
            yield container, config
    finally:
        output("buildah", "rmi", image)


@pytest.fixture(scope="module")
def image(clone):
    yield from build(clone, "weft")


@pytest.fixture(scope="module")
def load_image(clone):
    yield from build(clone, "weft-load", "--target=load")


def megabytes(container: Container) -> float:
    return int(output("du", "--summarize", "--bytes", container.root).split()[0]) / 1e6


def test_it_serves_as_its_own_user_is_healthy_and_stops_on_sigterm(image):
    container, config = image
    user, environment = config["User"], ["env", "-i", *config["Env"]]
    with contained(container, *environment, *config["Entrypoint"], user=user) as server:
        status = dict(
            line.split(":", 1) for line in Path(f"/proc/{server.pid}/status").read_text().splitlines()
        )
        assert status["NSpid"].split()[-1] == "1"
        assert status["Uid"].split()[0] == user.split(":")[0] != "0"

        assert fetch_beside(server, 8080, "/plaintext") == (200, "Hello, World!")
        assert fetch_beside(server, 8080, "/demo/sleep?ms=1")[0] == 404

        form, *health_check = config["Healthcheck"]["Test"]
        assert form == "CMD"
        beside(server, *container.chroot(user), *environment, *health_check)


BANK_PROJECT = """cmake_minimum_required(VERSION 3.25)
project(starter LANGUAGES CXX)
find_package(weft REQUIRED)
add_executable(starter bank.cc)
target_link_libraries(starter PRIVATE weft::app weft::grpc weft::postgres weft::redis)
"""


def test_the_starter_and_a_larger_program_build_on_the_sdk_and_serve(clone, tmp_path):
    shutil.copy(clone / "examples/starter/Dockerfile", tmp_path)
    shutil.copy(clone / "loadtest/bank.cc", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(BANK_PROJECT)
    for _ in build(clone, "weft-sdk", "--target=sdk"):
        sdk = "--build-arg=SDK=localhost/weft-sdk:under-test"
        for container, config in build(clone / "examples/starter", "starter", sdk):
            command = ["env", "-i", *config["Env"], *config["Entrypoint"]]
            with contained(container, *command, user=config["User"]) as server:
                assert fetch_beside(server, 8080, "/hello/Ada") == (200, '{"message":"Hello, Ada"}')
        for container, config in build(tmp_path, "bank", sdk):
            command = [*config["Env"], *config["Entrypoint"]]
            assert_grpc_reaches_postgres(container, *command, user=config["User"])


def test_it_adds_under_20_mb_to_its_base(image):
    with Container(debian("trixie")) as base:
        added = megabytes(image[0]) - megabytes(base)
    print(f"the image adds {added:.1f} MB")
    assert added < 20


def test_function_names_stay_in_the_binary(image):
    assert "weft::detail::" in output("nm", "--demangle", image[0].root / "usr/local/bin/weft")


# Hangs up on a hundred requests, from inside the server's network.
HANG_UP = f"""
import socket
for _ in range(100):
    client = socket.create_connection(("{HOST}", 8080))
    client.sendall(b"GET /demo/orphan?ms=500&detach=1 HTTP/1.1\\r\\nHost: weft\\r\\n\\r\\n")
    client.close()
"""


def test_the_dump_names_a_leak_for_its_own_user(image):
    container, config = image
    command = ["env", "-i", *config["Env"], *config["Entrypoint"], "--demo"]
    with contained(container, *command, user=config["User"]) as server:
        assert_the_dump_names_a_leak(server)
        assert fetch_beside(server, 8081, "/debug/chart.min.js")[0] == 200


def assert_the_dump_names_a_leak(server):
    def place_of(code: str) -> str:
        lines = (SOURCE / "handlers/orphan.cc").read_text().splitlines()
        return next(f"handlers/orphan.cc:{number}" for number, line in enumerate(lines, 1) if code in line)

    def first_group() -> dict | None:
        groups = json.loads(fetch_beside(server, 8081, "/debug/fibers?format=json")[1])["groups"]
        return groups[0] if groups[0]["orphaned"] and groups[0]["count"] == 100 else None

    beside(server, sys.executable, "-c", HANG_UP)
    group = wait_until(first_group, "a hundred orphans")
    assert group["route"] == "/demo/orphan"
    assert group["spawned_at"].endswith(place_of("detach(helper)"))
    assert "send" in group["doing"] and group["waits_at"].endswith(place_of("succeeded.send"))
    assert any("weft::handlers::orphan" in frame["function"] for frame in group["stack"])


# Keeps two routes busy with weights of 1 and 3, and prints a profile and the metrics before and after it.
PROFILE = f"""
import json, socket, urllib.request
def admin(path): return urllib.request.urlopen("http://{HOST}:8081" + path).read()
clients = [socket.create_connection(("{HOST}", 8080)) for _ in range(2)]
for client, target in zip(clients, ["cpu?", "tenant?name=acme&weight=3&"]):
    client.sendall(f"GET /demo/{{target}}ms=4000 HTTP/1.1\\r\\nHost: weft\\r\\n\\r\\n".encode())
before, profile, after = admin("/metrics"), admin("/debug/pprof/profile?seconds=5"), admin("/metrics")
print(json.dumps([before.decode(), profile.hex(), after.decode()]))
"""


def test_its_own_user_can_take_a_profile(image, tmp_path):
    container, config = image
    command = ["env", "-i", *config["Env"], *config["Entrypoint"], "--demo", "--procs=1"]
    with contained(container, *command, user=config["User"]) as server:
        before, profile, after = json.loads(beside(server, sys.executable, "-c", PROFILE))
    (tmp_path / "cpu").write_bytes(bytes.fromhex(profile))

    def cpu(route: str) -> float:
        pattern = rf'weft_http_cpu_seconds_total{{route="{route}"}} (\S+)'
        return float(re.search(pattern, after)[1]) - sum(map(float, re.findall(pattern, before)))

    top, shares = output("go", "tool", "pprof", "-top", tmp_path / "cpu"), pprof_shares(tmp_path / "cpu")
    truth = cpu("/demo/tenant") / cpu("/demo/cpu")
    print(top[:600], shares, f"the metrics give a ratio of {truth:.2f}")
    assert re.search(r"cum%\n.*weft::handlers::", top)
    assert shares["/demo/tenant"] / shares["/demo/cpu"] == pytest.approx(truth, rel=0.1)


# Prints a heap profile, once a request holds 64 MiB.
HEAP = f"""
import select, socket, urllib.request
def admin(path): return urllib.request.urlopen("http://{HOST}:8081" + path).read()
client = socket.create_connection(("{HOST}", 8080))
client.sendall(b"GET /demo/memory?kib=65536&ms=60000 HTTP/1.1\\r\\nHost: weft\\r\\n\\r\\n")
while b"handlers/memory.cc" not in admin("/debug/fibers"):
    assert not select.select([client], [], [], 0.01)[0], client.recv(4096)
print(admin("/debug/pprof/heap").hex())
"""


def test_its_heap_profile_names_the_handler_and_the_route(image, tmp_path):
    container, config = image
    command = ["env", "-i", *config["Env"], *config["Entrypoint"], "--demo"]
    with contained(container, *command, user=config["User"]) as server:
        (tmp_path / "heap").write_bytes(bytes.fromhex(beside(server, sys.executable, "-c", HEAP)))
    top = output("go", "tool", "pprof", "-top", "-unit=MB", tmp_path / "heap")
    print(top[:1500])
    # With the string's terminator, jemalloc rounds it up to its next size.
    assert re.search(r" 80MB +[\d.]+% +weft::handlers::memory\b", top), top
    assert "[route /demo/memory]" in top


def test_it_trusts_the_usual_authorities(image):
    assert "BEGIN CERTIFICATE" in (image[0].root / "etc/ssl/certs/ca-certificates.crt").read_text()


def test_the_load_stage_runs_its_tour(image, load_image):
    (container, config), (load, load_config) = image, load_image
    with contained(
        container, "env", "-i", *config["Env"], *config["Entrypoint"], "--demo", "--shutdown-timeout=1s"
    ) as server:
        tour = Path(load_config["WorkingDir"], load_config["Cmd"][0])
        report = beside(server, *load.chroot(load_config["User"]), tour, "http://127.0.0.1:8080", 1, 1)
    assert report.count("requests in") == 7
