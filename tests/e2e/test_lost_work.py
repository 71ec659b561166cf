"""Work that a client has asked for is done whole, though the client leaves."""

import asyncio
import os
import random
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h2.connection
import pytest
import websockets
from browser import chromium, evaluate
from harness import HOST, PATIENCE, SHOP, Connection, wait_until, wrk


@pytest.fixture
def shop(start):
    return start(program=SHOP)


def totals(server):
    """The debits, the credits and the messages."""
    return [int(word) for word in server.get("/ledger").text.split()]


def leave(connection, draw):
    if draw.random() < 0.5:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.close()


def pause(connection, draw):
    """Waits for a drawn time, or until the server sends something."""
    connection.settimeout(draw.choice([1e-6, 0.002, 0.01]))
    with suppress(TimeoutError):
        connection.recv(4096)


def visit_over_http1(port, draw):
    method, client = draw.choice(["POST", "GET"]), Connection(port)
    client.send("/ledger/transfer?ms=20", method, b"body" if method == "POST" else b"")
    pause(client.socket, draw)
    leave(client.socket, draw)
    return method == "POST"


def visit_over_http2(port, draw):
    client, session = socket.create_connection((HOST, port), PATIENCE), h2.connection.H2Connection()
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    session.initiate_connection()
    methods = draw.choices(["POST", "GET"], k=4)
    for stream, method in zip(range(1, 8, 2), methods, strict=True):
        head = {":method": method, ":path": "/ledger/transfer?ms=20", ":scheme": "http", ":authority": "x"}
        session.send_headers(stream, head.items())
        session.send_data(stream, b"body", end_stream=True)
        if draw.random() < 0.5:
            session.reset_stream(stream, 8)
    client.sendall(session.data_to_send())
    pause(client, draw)
    leave(client, draw)
    return methods.count("POST")


@pytest.mark.parametrize("visit", [visit_over_http1, visit_over_http2])
def test_under_load_a_post_does_both_steps_and_a_get_leaves_nothing_behind(shop, visit):
    fibers = shop.metric("weft_fibers")
    with ThreadPoolExecutor(5) as pool:
        load = pool.submit(wrk, shop.port, "/", seconds=1)
        posts = sum(pool.map(lambda seed: visit(shop.port, random.Random(seed)), range(300)))
        load.result()
    wait_until(lambda: totals(shop)[:2] == [posts, posts], f"{posts} debits and credits")
    shop.await_metric("weft_fibers", lambda count: count <= fibers)
    assert shop.metric("weft_http_requests_in_flight") == 0 and not shop.lines("was cancelled")


def test_a_post_that_is_cancelled_after_all_is_logged(shop):
    shop.connect().send("/ledger/export", "POST").close()
    assert "route=/ledger/export" in shop.await_line("cancelled before it could finish")


SEND_AND_CLOSE = """
  await Promise.all(URLS.map((url) => new Promise((done, fail) => {
    const socket = new WebSocket(url);
    socket.onerror = fail;
    socket.onopen = () => {
      for (let i = 0; i < 100; ++i) socket.send(`message ${i}`);
      socket.close();
      done();
    };
  })));
"""


def from_python(server, urls):
    async def send_and_close(url):
        async with websockets.connect(url, close_timeout=0.01) as client:  # It then drops the connection.
            for i in range(100):
                await client.send(f"message {i}")

    for url in urls:
        asyncio.run(send_and_close(url))


def from_node(server, urls):
    script = f"const WebSocket = require('ws'), URLS = {urls}; (async () => {{ {SEND_AND_CLOSE} }})()"
    env = os.environ | {"NODE_PATH": "/usr/share/nodejs"}
    subprocess.run(["node", "-e", script], env=env, check=True, timeout=PATIENCE)


def from_chromium(server, urls):
    with chromium() as browser:
        browser.get(f"http://{HOST}:{server.port}/")
        evaluate(browser, f"const URLS = {urls}; {SEND_AND_CLOSE}")
        wait_until(lambda: totals(server)[2] >= 200, "the quick handlers")


@pytest.mark.parametrize("client", [from_python, from_node, from_chromium])
def test_messages_that_come_just_before_a_close_are_all_handled(shop, client):
    base = f"ws://{HOST}:{shop.port}/ledger"
    client(shop, [f"{base}/{form}?ms={ms}" for form in ("blocking", "callbacks") for ms in (1, 50)])
    shop.await_metric("weft_http_streams", 0)
    assert totals(shop)[2] == 400
