"""Runs other people's programs: once, as a daemon, in a network of their own, or in a bare Debian."""

import os
import re
import resource
import socket
import subprocess
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import HOST, SOURCE, Server

DEPLOY = SOURCE / "deploy"

# By default buildah asks for more descriptors than a host may allow.
ULIMIT = "--ulimit=nofile={1}:{1}".format(*resource.getrlimit(resource.RLIMIT_NOFILE))

_IS_ROOT = os.geteuid() == 0
_WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))

# A launcher after which a server may take any port on every address, and still be out of everyone's reach.
PRIVATE_NETWORK = [
    *("unshare", "--net", *([] if _IS_ROOT else ["--map-root-user"])),
    *("sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"),
]


def attempt(*command, **options) -> subprocess.CompletedProcess:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)


def output(*command, **options) -> str:
    """What a command prints. It must succeed."""
    result = attempt(*command, **options)
    if result.returncode != 0:
        pytest.fail(f"{command}\n{result.stderr[-4000:]}{result.stdout[-8000:]}", pytrace=False)
    return result.stdout


def beside(server: Server, *command) -> str:
    """The same, in the server's PRIVATE_NETWORK."""
    user = [] if _IS_ROOT else ["--user", "--preserve-credentials"]
    return output("nsenter", "--target", server.pid, "--net", *user, *command)


def fetch_beside(server: Server, port: int, target: str) -> tuple[int, str]:
    url = f"http://{HOST}:{port}{target}"
    answer = beside(server, "curl", "-sS", "--noproxy", "*", "--write-out", "%{http_code}", url)
    return int(answer[-3:]), answer[:-3]


def fetch(port: int, target: str) -> str | None:
    """The body, or None unless the answer is a success."""
    try:
        with _WITHOUT_PROXY.open(f"http://{HOST}:{port}{target}") as response:
            return response.read().decode()
    except (urllib.error.URLError, ConnectionError):
        return None


def free_ports(count: int) -> list[int]:
    """For programs that cannot say which port they took."""
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@contextmanager
def daemon(*command, **options) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def debian(suite: str) -> str:
    """The name of a bare Debian image, which is made from the apt archive if it does not exist."""
    image = f"localhost/debian:{suite}"
    if attempt("buildah", "inspect", "--type=image", image).returncode != 0:
        with Container("scratch") as container:
            output("mmdebstrap", "--quiet", "--variant=minbase", suite, container.root)
            path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            output("buildah", "config", "--env", path, container.name)
            output("buildah", "commit", container.name, image)
    return image


class Container:
    """A scratch copy of an image. It needs root, but no container engine."""

    def __init__(self, image: str) -> None:
        self.name = output("buildah", "from", "--pull-never", ULIMIT, image).strip()
        self.root = Path(output("buildah", "mount", self.name).strip())

    def __enter__(self) -> "Container":
        return self

    def __exit__(self, *_) -> None:
        output("buildah", "rm", self.name)

    def copy(self, source: Path, destination: str) -> None:
        output("buildah", "copy", self.name, source, destination)

    def run(self, script: str) -> str:
        return output("buildah", "run", "--isolation=chroot", self.name, "--", "bash", "-ec", script)

    def install(self, packages: str) -> None:
        self.run(f"apt-get update; apt-get install --yes --no-install-recommends {packages}")

    def launcher(self, user: str = "0:0") -> list[str]:
        """Runs a program as an engine would: as PID 1, on a read-only root."""
        mounts = 'mount --rbind -o ro "$0" "$0" && mount -t proc proc "$0/proc" && exec "$@"'
        return [
            *("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", mounts, str(self.root)),
            *self.chroot(user),
        ]

    def chroot(self, user: str) -> list[str]:
        return ["chroot", f"--userspec={user}", str(self.root)]


@contextmanager
def contained(container: Container, *command, user: str = "0:0") -> Iterator[Server]:
    """A server in the container and a PRIVATE_NETWORK. It must exit 0 on SIGTERM."""
    with Server([*PRIVATE_NETWORK, *container.launcher(user), *command]) as server:
        server.await_start()
        server.pid = int(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
        yield server


def pprof_shares(profile: Path) -> dict[str, float]:
    """The percentage that `go tool pprof -tags` gives each label's value."""
    tags = output("go", "tool", "pprof", "-tags", profile)
    return {value: float(share) for share, value in re.findall(r"\( *([\d.]+)%\): (\S+)", tags)}
