"""The live page in Chromium, its figures, its experiments, and the guard of all that is under /debug/."""

import http.client
import re
import select
import socket
from contextlib import closing

import pytest
from browser import chromium, evaluate
from certificates import Authority
from cgroups import cgroup_of, inside
from harness import (
    FOREVER,
    HOST,
    PATIENCE,
    SHOP,
    Answer,
    Connection,
    positive,
    run,
    unsanitized,
    wait_until,
    wrk,
)

OTHER = "127.0.0.2"
GUARDED = [
    *("/debug/", "/debug/page.js", "/debug/sched", "/debug/fibers", "/debug/trace?seconds=0.01"),
    *("/debug/requests", "/debug/pprof/profile?seconds=0.1", "/debug/pprof/fibers"),
]
PHONE = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}


def ask(server, target, headers=None, method="GET", source=HOST) -> Answer:
    host = "::1" if ":" in source else HOST
    with closing(http.client.HTTPConnection(host, server.admin_port, PATIENCE, (source, 0))) as connection:
        connection.request(method, target, headers=headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def sched(server) -> dict:
    return server.admin("/debug/sched").json()


def begin(server, name: str) -> int:
    origin = {"Origin": f"http://{HOST}:{server.admin_port}"}
    return ask(server, f"/debug/experiments/{name}", origin, "POST").status


def running(server) -> list[str]:
    return [each["name"] for each in sched(server)["experiments"] if each["running"]]


def needs_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("needs IPv6 on loopback")


def test_only_allowed_peers_get_in_but_probes_are_open_to_all(start):
    server = start("--debug-allow=10.0.0.0/8", "--debug-allow=127.0.0.2/31")
    for target in GUARDED:
        assert ask(server, target, source=OTHER).status == 200
    for target in [*GUARDED, "/%64ebug/sched", "/debug/absent"]:
        refused = ask(server, target, {"X-Forwarded-For": OTHER})
        assert refused.status == 403 and HOST in refused.text and "--debug-allow" in refused.text
    statuses = [ask(server, "/debug/sched", source=f"127.0.0.{last}").status for last in (3, 4)]
    assert statuses == [200, 403]
    for target in ("/healthz", "/readyz", "/metrics"):
        assert ask(server, target, {"Host": "weft.example"}).status == 200


@pytest.mark.parametrize(
    ("listen", "source", "allowed", "status"),
    [
        ("[::1]", "::1", None, 200),
        ("[::1]", "::1", "::/127", 200),
        ("[::1]", "::1", "0.0.0.0/0", 403),
        (f"[::ffff:{HOST}]", HOST, None, 200),
        (f"[::ffff:{HOST}]", OTHER, HOST, 403),
        (HOST, OTHER, "::ffff:127.0.0.0/126", 200),
        (HOST, HOST, "::1", 403),
    ],
)
def test_ipv6_and_mapped_peers(start, listen, source, allowed, status):
    if listen != HOST:
        needs_ipv6()
    server = start(f"--admin-listen={listen}:0", *([f"--debug-allow={allowed}"] if allowed else []))
    assert ask(server, "/debug/sched", source=source).status == status


@pytest.mark.parametrize(
    "value", ["localhost", "10.0.0/8", "10.0.0.0/33", "10.0.0.0/", "::1/129", "[::1]", "1"]
)
def test_a_bad_network_is_named(value):
    result = run("config", "--debug-allow", value)
    assert result.returncode == 2 and f"--debug-allow: bad value '{value}'" in result.stderr


def test_host_must_be_localhost_or_an_address(start):
    server = start()
    good = ["localhost", "LocalHost:9", "192.0.2.1:8081", "[::1]", "[::1]:8081"]
    bad = ["weft.example", "weft.example:8081", "localhost.example", "127.0.0.1.example:80", "[::1].example"]
    assert [host for host in good + bad if ask(server, "/debug/sched", {"Host": host}).status == 200] == good


def test_another_site_may_link_to_the_page_but_not_load_from_it(start):
    server = start()
    for destination, status in {"document": 200, "image": 403, "iframe": 403, "empty": 403}.items():
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert ask(server, "/debug/fibers", headers).status == status
    assert "default-src 'none'" in server.admin("/debug/").headers["Content-Security-Policy"]
    assert server.admin("/debug").headers["Location"] == "/debug/"


def test_an_experiment_starts_only_on_a_same_origin_post(demo):
    target, own = "/debug/experiments/blocking", f"http://{HOST}:{demo.admin_port}"
    assert ask(demo, target, {"Origin": own}).status == 405
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": f"http://{HOST}:{demo.port}"},
        {"Origin": own, "Sec-Fetch-Site": "same-site"},
        {"Origin": "http://weft.example", "Host": "weft.example"},
    ):
        assert ask(demo, target, headers, "POST").status == 403
    assert running(demo) == []
    assert [begin(demo, name) for name in ("blocking", "blocking", "absent")] == [202, 409, 404]
    demo.await_metric("weft_http_handoffs_total", positive, route="/demo/block")


def test_without_the_demo_there_is_a_page_but_no_experiment(start):
    for server in (start(), start(program=SHOP)):
        assert server.admin("/debug/").status == 200
        assert sched(server)["experiments"] == [] and begin(server, "hogs") == 404


def test_experiments_go_through_tls_and_end_when_the_shutdown_begins(start, tmp_path):
    server = start("--demo", "--shutdown-delay=1h", *Authority(tmp_path).issue("DNS:weft.example").flags)
    assert begin(server, "blocking") == 202
    server.await_metric("weft_http_requests_total", positive, route="/plaintext", code="200")
    server.signal()
    server.await_line("shutting down")
    assert begin(server, "leak") == 503
    server.await_metric("weft_http_connections", 0)
    # Left to its own end, each of its 32 clients would have asked a dozen times.
    assert server.metric("weft_http_requests_total", route="/demo/block") < 32 * 8
    server.signal()
    server.expected_status = 1


@unsanitized
def test_the_leak_and_the_many_fibers_show_and_an_experiment_ends_by_itself(demo):
    assert begin(demo, "leak") == 202
    wait_until(lambda: sched(demo)["orphans"] > 0, "an orphan")
    assert begin(demo, "fibers") == 202
    (title,) = (each["title"] for each in sched(demo)["experiments"] if each["name"] == "fibers")
    demo.await_metric(
        "weft_fibers_spawned_total", lambda count: count >= int(title.split()[0].replace(",", ""))
    )
    wait_until(lambda: "leak" not in running(demo), "the experiment to end")


def test_sched_has_the_past_seconds_and_the_routes_by_cpu(start):
    server = start("--demo", "--procs=2", "--cpu-limit=1.5")
    server.get("/demo/cpu?ms=100")
    server.get("/demo/sleep?ms=1100")

    def busy_seconds() -> list[dict]:
        return [second for second in sched(server)["history"] if second["requests_per_second"] > 0]

    (first, *_) = wait_until(busy_seconds, "a second with a request")
    assert first["cpus_used"] > 0 and first["p99_seconds"] >= first["p50_seconds"] > 0.1
    now = sched(server)
    assert (now["cpu_limit"], [each["id"] for each in now["processors"]]) == (1.5, [0, 1])
    routes = {each["route"]: each for each in now["routes"]}
    assert sorted(routes, key=lambda name: -routes[name]["cpu_seconds"]) == list(routes)
    assert routes.keys() == {"/demo/cpu", "/demo/sleep"}
    assert routes["/demo/cpu"]["requests"] == 1 and routes["/demo/cpu"]["cpu_seconds"] > 0.05


def test_no_percentile_is_above_the_slowest_request(demo):
    for client in [demo.connect().send("/demo/sleep?ms=260") for _ in range(3)]:
        client.answer()

    def requests() -> list[dict]:
        return demo.admin("/debug/requests?format=json").json()["requests"]

    wait_until(lambda: [each["running"] for each in requests()] == [False] * 3, "their records")
    slowest = requests()[0]["duration_ms"] / 1000
    wait_until(lambda: any(each["p99_seconds"] for each in sched(demo)["history"]), "their second")
    now = sched(demo)
    figures = [
        figure
        for each in now["history"] + now["routes"]
        for name, figure in each.items()
        if re.search(r"p\d\d_seconds", name) and figure
    ]
    assert max(figures) <= slowest + 1e-6
    assert now["routes"][0]["p99_seconds"] == pytest.approx(slowest, abs=1e-6)


def test_requests_that_wait_to_start_are_in_every_queue_figure(start):
    server = start("--demo", "--procs=1", "--max-queue-time=1h", "--schedtrace=50ms")
    server.get("/demo/cpu?ms=100")  # Now the route is known to be costly.
    clients = [server.connect().send("/demo/cpu?ms=100") for _ in range(24)]
    server.await_metric("weft_sched_runqueue_length", lambda length: length > 1, queue="admission")
    wait_until(lambda: (now := sched(server))["admission_queue"] and now["routes"][0]["queued"], "the queue")
    line = server.await_line(r"^SCHED .* admission=([2-9]|\d\d)")
    fields = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line)}
    assert fields["runqueue"] >= fields["admission"]

    assert {client.answer().status for client in clients} == {200}
    wait_until(
        lambda: any((s["admission_p99_seconds"] or 0) > 0.1 for s in sched(server)["history"]), "waits"
    )
    assert server.metric("weft_sched_admission_wait_seconds_sum") > 1
    assert server.metric("weft_sched_runqueue_length", queue="admission") == 0


@unsanitized
def test_throttled_seconds_are_marked(start):
    with cgroup_of(0.1) as cgroup:
        server = start("--pacing=off", launcher=inside(cgroup))
        try:
            wait_until(
                lambda: (
                    wrk(server.port, "/json")
                    and any(s["throttled_periods"] for s in sched(server)["history"])
                ),
                "a throttled second",
            )
        finally:
            server.signal()
            server.wait()


@pytest.fixture(scope="module")
def driver():
    with chromium() as driver:
        yield driver


@pytest.fixture
def visit(driver, start):
    """Opens a server's page, and leaves it before the server stops."""

    def open_page(server):
        driver.get_log("browser")
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "deny"})
        driver.get(f"http://localhost:{server.admin_port}/debug/")
        wait_until(lambda: text(driver, "#connection") == "Live", "the first figures")
        return driver

    yield open_page
    driver.get("about:blank")


def text(page, selector: str) -> str:
    return page.find_element("css selector", selector).text


def press(page, selector: str) -> None:
    page.find_element("css selector", selector).click()


def await_text(page, selector: str, pattern: str) -> None:
    wait_until(lambda: re.search(pattern, text(page, selector)), f"{selector} to show /{pattern}/")


def revise(page, statements: str) -> None:
    """Has the page run these on each `sched` that it fetches, for a state that would take long to reach."""
    evaluate(
        page,
        "const {json} = Response.prototype;"
        "Response.prototype.json = async function () {"
        f"  const sched = await json.call(this); if (sched.history) {{ {statements} }} return sched;"
        "};",
    )


def test_the_keyboard_starts_the_hogs_and_preemptions_rise(start, visit):
    page = visit(start("--demo", "--procs=1"))

    def preemptions() -> int:
        return int(text(page, "#preemptions .figure b").replace(",", ""))

    before = preemptions()
    page.find_element("css selector", "nav a:last-child").send_keys("\t")
    button = page.switch_to.active_element
    assert button.text == "CPU hogs"
    button.send_keys(" ")
    wait_until(lambda: preemptions() > before + 20, "preemptions")
    wait_until(lambda: text(page, "#routes").startswith("/demo/cpu"), "the hogs to lead the routes")
    plotted = "return Chart.getChart(document.querySelector('#preemptions canvas')).data.datasets[0].data;"
    wait_until(lambda: any(point["y"] > 0 for point in evaluate(page, plotted)), "the chart to rise")
    assert page.switch_to.active_element == button
    assert page.get_log("browser") == []


def test_the_noisy_tenant_is_refused_beside_a_quiet_one_that_is_served(start, visit):
    server = start("--demo", "--procs=1", "--max-queue-time=500ms")
    page = visit(server)
    assert text(page, "#tenants") == ""
    page.find_element("css selector", "[data-key=tenants] button").click()
    await_text(page, "#tenants", "The noisy tenant\nIn the running experiment")

    def figure(tenant: str, index: int) -> str:
        return page.find_elements("css selector", f"#tenants [data-key={tenant}] dd")[index].text

    wait_until(lambda: figure("quiet", 0) != "0", "the quiet tenant to be served")
    wait_until(lambda: figure("noisy", 1) != "0", "the noisy tenant to be refused")
    assert all(figure("quiet", index).endswith("s") for index in (2, 3, 4))
    assert text(page, "[data-key=tenants] .failure") == ""
    server.await_metric("weft_tenant_refusals_total", positive, tenant="noisy")
    server.await_metric("weft_tenant_cpu_seconds_total", positive, tenant="quiet")
    assert page.get_log("browser") == []

    await_text(page, "#tenants", r"In the experiment that ended \d+ s ago")
    # The experiment's 503s stay in the table of routes, but not in the badge.
    wait_until(
        lambda: server.get("/demo/deadlock") and "most on /demo/deadlock" in text(page, "#connection"),
        "blame",
    )
    assert int(text(page, "#routes [data-key='/demo/tenant'] .errors").replace(",", "")) > 0
    revise(page, "for (const each of sched.experiments) each.ended_seconds_ago &&= 61; sched.tenants = [];")
    await_text(page, "#tenants", "^$")


def as_tenant(server, name: bytes, target: str) -> Connection:
    client = server.connect()
    client.socket.sendall(b"GET %s HTTP/1.1\r\nHost: x\r\nX-Team: %s\r\n\r\n" % (target.encode(), name))
    return client


def test_real_tenants_get_cards_and_their_names_stay_text(start, visit):
    server = start("--demo", "--procs=1", "--tenant-header=X-Team", "--max-queue-time=1ms")
    markup = "<b>" + "x" * 100
    for name in (markup.encode(), b"caf\xe9"):
        as_tenant(server, name, "/demo/cpu?ms=100").answer()
    for number in range(20):
        as_tenant(server, b"idle%d" % number, "/plaintext").answer()
    flood = [as_tenant(server, b"flood", "/demo/cpu?ms=100") for _ in range(20)]
    refused = [client.answer().status for client in flood].count(503)
    # The page and a scrape take nothing from each other.
    assert server.metric("weft_tenant_refusals_total", tenant="flood") == refused > 0

    page = visit(server)
    await_text(page, "#tenants", rf"Tenant flood\n.*\nCPU time\n.*\nRefused\n{refused}\b")
    assert markup in text(page, "#tenants") and "Tenant caf" in text(page, "#tenants")
    assert len(page.find_elements("css selector", "#tenants .card")) == 4
    assert page.find_elements("css selector", "#tenants b") == []
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    wait_until(lambda: evaluate(page, "return document.documentElement.scrollWidth;") <= 360, "it to fit")


def test_the_badge_names_saturation_pacing_and_orphans(start, visit):
    server = start("--demo", "--procs=1", "--cpu-limit=0.05", "--max-queue-time=1h", "--shutdown-timeout=0s")
    page = visit(server)
    (leaker,) = server.start_requests(1, f"/demo/orphan?ms={FOREVER}&detach=1")
    server.await_metric("weft_http_client_requests_total", positive)
    leaker.close()
    await_text(page, "#connection", r"\d+ orphans?$")
    server.get("/demo/cpu?ms=20")
    server.start_requests(100, "/demo/cpu?ms=20")
    await_text(page, "#connection", r"^Saturated · Paced \d+% of the time")
    await_text(page, "#queues", r"[1-9]\d* waiting to start")


def test_one_routes_slow_requests_do_not_hide_another_routes(demo, visit):
    for client in [demo.connect().send("/demo/sleep?ms=300") for _ in range(10)]:
        client.answer()
    # A request is recorded a moment after its answer.
    listing = "/debug/requests?format=json&limit=10"
    wait_until(
        lambda: [each["status"] for each in demo.admin(listing).json()["requests"]] == [200] * 10, "all"
    )
    demo.get("/json")
    page = visit(demo)

    def await_rows(count: int, first: str) -> None:
        script = "return [...document.querySelectorAll('#slow ol a')].map(link => link.text);"
        wait_until(lambda: len(rows := evaluate(page, script)) == count and first in rows[0], f"{count} rows")

    await_text(page, "#slow ol", "GET /json")
    press(page, "#slow-sort [value=latest]")
    await_rows(4, "/json")
    press(page, "#slow-route [value='/demo/sleep']")
    await_rows(8, "/demo/sleep")
    press(page, "#slow-more")
    await_rows(10, "/demo/sleep")
    page.find_element("css selector", "#slow summary").send_keys(" ")
    await_text(page, "#slow details", "paced\nHeld back")
    assert page.get_log("browser") == []


@pytest.mark.parametrize(("query", "parameter"), [("ms=1", "name"), ("name=a&weight=0", "weight")])
def test_the_tenant_route_names_a_bad_parameter(demo, query, parameter):
    answer = demo.get(f"/demo/tenant?{query}")
    assert answer.status == 400 and f"'{parameter}'" in answer.text


def test_names_stay_text_and_a_narrow_page_does_not_scroll_sideways(start, visit, tmp_path):
    server = start(f"--static=/<b>{'x' * 80}={tmp_path}")
    server.get(f"/%3Cb%3E{'x' * 80}/absent")
    page = visit(server)
    wait_until(lambda: "/<b>xxx" in text(page, "#routes"), "the route")
    assert page.find_elements("css selector", "#routes b, #slow a b, #demo button") == []
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    wait_until(
        lambda: evaluate(page, "return document.documentElement.scrollWidth;") <= 360, "the page to fit"
    )
    assert page.get_log("browser") == []


def test_it_says_when_the_server_has_gone_and_recovers(start, visit):
    server = start("--procs=2")
    page = visit(server)
    invitation = text(page, "#profile .hint")
    press(page, "#profile > button")
    await_text(page, "#profile .hint", r"Recorded \d+ s ago")
    server.signal()
    server.wait()
    press(page, "#trace")
    await_text(page, "#message", "The server has gone")
    wait_until(lambda: "The server has gone" in text(page, "#notice"), "the notice")
    assert page.get_log("browser"), "the console does show errors when there are some"
    start(f"--admin-listen={HOST}:{server.admin_port}", "--procs=1")
    wait_until(lambda: text(page, "#threads .figure span") == "for 1 processor", "the new server")
    assert (text(page, "#connection"), text(page, "#notice"), text(page, "#message")) == ("Live", "", "")
    assert (text(page, "#profile .hint"), text(page, "#flame")) == (invitation, "")


def test_from_the_hogs_to_a_slow_requests_phases_and_the_flame_graph(start, visit):
    server = start("--demo", "--procs=1", "--shutdown-timeout=0s")
    page = visit(server)
    press(page, "[data-key=hogs] button")
    await_text(page, "#processors th", r"0 · [1-9]\d*% busy")  # A busy host may leave it little CPU.
    await_text(page, "#slow ol", r"(?s)^[^\n]*GET /demo/cpu.*cpu \d+ ms")
    wait_until(lambda: "hogs" not in running(server), "the experiment to end")
    server.await_metric("weft_http_requests_in_flight", 0)
    await_text(page, "#orphans", "^$")  # On a busy host the last hog is one for a moment.
    assert not server.lines("orphan")

    # The experiment ends by itself, so the profile gets a load that lasts.
    server.expect_abandoned_fibers()
    server.start_requests(1, f"/demo/cpu?ms={FOREVER}")
    press(page, "#profile > button")
    await_text(page, "#flame", r"(?s)/demo/cpu.*weft::handlers::cpu")
    press(page, "#flame button[title^='/demo/cpu']")
    assert page.switch_to.active_element.text == "/demo/cpu" and "no request" not in text(page, "#flame")
    assert re.fullmatch(r"/demo/cpu: [\d.]+ m?s, [\d.]+%", text(page, "#frame-figures"))
    page.switch_to.active_element.send_keys("\t")
    assert text(page, "#frame-figures").startswith(page.switch_to.active_element.text + ": ")
    assert page.get_log("browser") == []
    page.get(evaluate(page, "return document.querySelector('#slow a').href;"))
    await_text(page, "body", r"cpu +[\d.]+ ms")


def test_a_server_that_is_not_ready_or_shutting_down_says_so(start, visit):
    server = start(program=SHOP)
    page = visit(server)
    server.get("/sell-out")
    await_text(page, "#connection", "^Not ready$")
    assert "stock" in text(page, "#notice") and "Serving" not in text(page, "#about")
    server.start_requests(1, "/till")
    server.signal()
    await_text(page, "#connection", "^Shutting down$")


def test_errors_stand_out_and_name_their_route(demo, visit):
    page = visit(demo)
    wait_until(
        lambda: demo.get("/demo/deadlock").status == 500 and "failed" in text(page, "#errors"), "the errors"
    )
    await_text(page, "#connection", "^100% 5xx, most on /demo/deadlock$")
    assert text(page, "#routes .failed a") == "/demo/deadlock" and text(page, "#routes .errors") != "0"


def test_a_limit_alone_is_not_shown_as_throttling(start, visit):
    page = visit(start("--cpu-limit=0.5"))
    await_text(page, "#cpu .legend", "Limit 0.50")
    assert "Throttled" not in text(page, "#cpu .legend")


def test_a_trace_shows_its_progress_and_a_refusal_stays_until_it_is_dismissed(demo, visit):
    page = visit(demo)
    assert (
        evaluate(page, "const a = document.querySelector('#trace'); a.click(); return a.text;")
        == "Recording…"
    )
    await_text(page, "#message", "Perfetto")
    press(page, "#message button")

    with Connection(demo.admin_port) as first, Connection(demo.admin_port) as second:
        # Once one of the two is refused, the other is recording.
        sockets = [client.send("/debug/trace?seconds=60").socket for client in (first, second)]
        assert select.select(sockets, [], [], PATIENCE)[0]
        press(page, "#trace")
        await_text(page, "#message", "Another trace")
    about = text(page, "#about")
    wait_until(lambda: text(page, "#about") != about, "new figures")
    assert "Another trace" in text(page, "#message")
    press(page, "#message button")
    assert text(page, "#message") == ""


def test_on_a_phone_an_experiments_effect_comes_into_view(demo, visit):
    page = visit(demo)
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
    in_view = (
        "const box = document.querySelector('#threads').getBoundingClientRect();"
        "return box.top >= 0 && box.bottom <= innerHeight;"
    )
    assert not evaluate(page, in_view)
    press(page, "[data-key=blocking] button")
    wait_until(lambda: evaluate(page, in_view), "the chart of threads")


def test_every_processor_can_be_found(start, visit):
    page = visit(start("--procs=16"))
    assert text(page, "#processors-title") == "16 processors"
    hidden = (
        "const box = document.querySelector('#processors').closest('.scroll');"
        "return box.scrollHeight - box.clientHeight;"
    )
    assert len(page.find_elements("css selector", "#processors tr")) == 16 and evaluate(page, hidden) == 0
