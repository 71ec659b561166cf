"""How to build and start each server. A new peer is a function here and an entry in PEERS."""

import resource
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from string import Template

from . import build
from .client import HOST
from .process import output_of
from .servers import Command, Offer, Server, Site

WEFT = "weft"
WEFT_BEFORE = "weft before"
NET_HTTP = "net/http"
FASTHTTP = "fasthttp"
HYPER = "hyper"
NGINX = "nginx"
EPOLL = "epoll"
GORILLA = "gorilla"
NODE_WS = "ws"
GRPC_CXX = "grpc++"
GRPC_GO = "grpc-go"


def weft(name: str, program: Path) -> Server:
    version = output_of(program, "--version").splitlines()[0]
    return Server(name, version, weft_app(program, "--demo"), checked=("/plaintext", "/json"))


def weft_app(program: Path, *flags: str) -> Callable[[Site], Command]:
    """Starts any program that has weft's settings."""

    def command(site: Site) -> Command:
        arguments = [*flags, "--listen", site.address, "--admin-listen", f"{HOST}:{site.spare_port}"]
        if site.procs:
            arguments += ["--procs", str(site.procs)]
        if certificate := site.offer.certificate:
            arguments += ["--tls-cert", str(certificate.chain), "--tls-key", str(certificate.key)]
        if site.offer.files:
            arguments += ["--static", f"/files={site.offer.files}"]
        if site.offer.routes:
            arguments += ["--routes", str(site.offer.routes)]
        if site.offer.upstream:
            arguments += ["--proxy", f"/upstream=http://{HOST}:{site.offer.upstream}"]
        return Command([program, *arguments])

    return command


def net_http() -> Server:
    program = build.go_program("peers/nethttp.go")

    def command(site: Site) -> Command:
        certificate = site.offer.certificate
        pair = [certificate.chain, certificate.key] if certificate else []
        return Command([program, site.address, *pair], _go_settings(site))

    version = output_of(build.go(), "env", "GOVERSION")
    return Server(NET_HTTP, version, command, checked=("/plaintext", "/json"))


def fasthttp() -> Server:
    server = go_with_packages(FASTHTTP, "peers/fasthttp.go", "golang-github-valyala-fasthttp-dev")
    return replace(server, checked=("/plaintext", "/json"))


def go_with_packages(name: str, source: str, *packages: str) -> Server:
    """A Go program that takes its address, and is built on Debian's packages."""
    versions = [f"{package} {build.debian_version(package)}" for package in packages]
    program = build.go_program(source, with_debian_packages=True)
    version = ", ".join([*versions, output_of(build.go(), "env", "GOVERSION")])
    return Server(
        name, version, lambda site: Command([program, site.address], _go_settings(site)), checked=()
    )


def _go_settings(site: Site) -> dict[str, str]:
    return {"GOMAXPROCS": str(site.procs)} if site.procs else {}


def hyper() -> Server:
    own, tokio = (build.debian_version(f"librust-{crate}-dev") for crate in ("hyper", "tokio"))
    program = build.rust_program("hyper")

    def command(site: Site) -> Command:
        return Command([program, site.address, *([str(site.procs)] if site.procs else [])])

    version = f"{own} on Tokio {tokio}, {output_of(build.cargo(), '--version')}"
    return Server(HYPER, version, command, checked=("/plaintext", "/json"))


def nginx() -> Server:
    program = build.find_tool("nginx", "`apt install nginx-light`")
    template = Template((build.SOURCES / "peers/nginx.conf").read_text())

    def command(site: Site) -> Command:
        # nginx allocates every connection at start-up, and closes idle ones once under 1/16 are free.
        connections = min(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 65_536)
        config = site.directory / "nginx.conf"
        config.write_text(
            template.substitute(
                address=site.address,
                workers=site.procs or "auto",
                connections=connections,
                **_nginx_offer(site.offer),
            )
        )
        return Command([program, "-p", site.directory, "-c", config, "-e", "stderr"])

    return Server(NGINX, output_of(program, "-v").rpartition(": ")[2], command)


def _nginx_offer(offer: Offer) -> dict[str, str]:
    """The template has every feature, and those that are not on offer are commented out."""
    certificate = offer.certificate
    names = [f"resource{number}" for number in range(offer.routes)]
    return {
        "routes": "\n".join(f'location /api/v1/{name}/ {{ return 200 "{name}"; }}' for name in names),
        "protocols": "ssl http2" if certificate else "",
        "certificate": f"ssl_certificate {certificate.chain}; ssl_certificate_key {certificate.key};"
        if certificate
        else "",
        "if_files": "" if offer.files else "#",
        "files": str(offer.files),
        "if_upstream": "" if offer.upstream else "#",
        "upstream": f"{HOST}:{offer.upstream}",
    }


def epoll() -> Server:
    program = build.cxx_program("peers/epoll.cc")
    version = output_of(build.cxx(), "--version").splitlines()[0]
    return Server(EPOLL, version, lambda site: Command([program, str(site.port)]))


def gorilla() -> Server:
    return go_with_packages(GORILLA, "peers/gorilla.go", "golang-github-gorilla-websocket-dev")


def node_ws() -> Server:
    node = build.find_tool("node", "`scripts/setup bench`")
    version = f"{build.debian_version('node-ws')}, Node.js {output_of(node, '--version')}"

    def command(site: Site) -> Command:
        script = build.SOURCES / "peers/ws.js"
        return Command([node, script, HOST, str(site.port)], {"NODE_PATH": "/usr/share/nodejs"})

    return Server(NODE_WS, version, command, checked=())


def grpc_cxx() -> Server:
    version = build.debian_version("libgrpc++-dev")
    libraries = output_of("pkg-config", "--libs", "grpc++").split()
    program = build.cxx_program("peers/grpc_cxx.cc", *libraries)
    return Server(GRPC_CXX, version, lambda site: Command([program, site.address]), checked=())


def grpc_go() -> Server:
    return go_with_packages(GRPC_GO, "peers/grpc_go.go", "golang-google-grpc-dev")


# Those that serve /plaintext.
HTTP_PEERS = (NET_HTTP, FASTHTTP, HYPER, NGINX, EPOLL)
PEERS: dict[str, Callable[[], Server]] = {
    NET_HTTP: net_http,
    FASTHTTP: fasthttp,
    HYPER: hyper,
    NGINX: nginx,
    EPOLL: epoll,
    GORILLA: gorilla,
    NODE_WS: node_ws,
    GRPC_CXX: grpc_cxx,
    GRPC_GO: grpc_go,
}
