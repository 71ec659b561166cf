"""The alerts under promtool, and the dashboard against Grafana's schema and a real Prometheus."""

import json
import math
import re
import shutil
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml
from certificates import Authority
from cgroups import cgroup_of, inside
from harness import BANK, HOST, WEFT, Server, wait_until, wrk
from memory_limit import memory_cgroup
from postgres import Postgres
from tools import DEPLOY, attempt, daemon, fetch, free_ports, output

DASHBOARD = (DEPLOY / "grafana/weft.json").read_text()
PANELS = [panel for panel in json.loads(DASHBOARD)["panels"] if panel["type"] != "row"]
QUERIES = {
    f"{panel['title']}: {target['legendFormat']}": target["expr"]
    for panel in PANELS
    for target in panel["targets"]
}
# A sound server may never restart or be throttled, and a scrape seldom catches a thread while it spins.
MAY_STAY_ZERO = re.compile("restarts|throttled|spinning")
STEP_SECONDS = 0.25


def test_the_generated_files_are_current():
    output(DEPLOY / "generate", "--check")


def test_every_alert_passes_a_unit_test_and_says_what_to_do():
    output("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    (group,) = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    cases = yaml.safe_load((DEPLOY / "prometheus/alerts_test.yml").read_text())["tests"]
    fired = {check["alertname"] for case in cases for check in case["alert_rule_test"] if check["exp_alerts"]}
    assert fired == {rule["alert"] for rule in group["rules"]}
    assert all(rule["annotations"]["action"] for rule in group["rules"])


def test_every_panel_has_a_unit_and_says_what_bad_looks_like():
    for panel in PANELS:
        assert panel["fieldConfig"]["defaults"]["unit"] and "Bad: " in panel["description"], panel["title"]


def test_no_tile_shows_a_value_from_before_every_pod_died(tmp_path):
    tiles = {panel["title"]: panel["targets"][0] for panel in PANELS if panel["type"] == "stat"}
    assert all(target.get("instant") and not target["range"] for target in tiles.values())

    del tiles["Restarts"]  # It is about the last hour.
    queries = {title: expand(target["expr"]) for title, target in tiles.items()}
    names = {name for query in queries.values() for name in re.findall(r"(?:weft|process)_\w+", query)}
    series = [{"series": f'{name}{{job="weft", le="+Inf"}}', "values": "1+1x9 stale"} for name in names]
    left = {"Instances": [{"labels": "{}", "value": 0}]}
    checks = [
        {"expr": query, "eval_time": "15s", "exp_samples": left.get(title, [])}
        for title, query in queries.items()
    ]
    case = {"interval": "1s", "input_series": series, "promql_expr_test": checks}
    (tmp_path / "tiles.yml").write_text(yaml.safe_dump({"evaluation_interval": "1s", "tests": [case]}))
    output("promtool", "test", "rules", tmp_path / "tiles.yml")


@pytest.fixture(scope="module")
def type_check(tmp_path_factory):
    directory = tmp_path_factory.mktemp("schema")
    shutil.copytree(Path(__file__).with_name("schema"), directory, dirs_exist_ok=True)
    output("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", cwd=directory)
    types = (directory / "grafana.ts").read_text()

    def check(dashboard: str):
        (directory / "check.ts").write_text(f"{types}\nexport const dashboard: Dashboard = {dashboard};")
        options = ["--noEmit", "--strict", "--module", "nodenext", "--lib", "es2022", "--skipLibCheck"]
        return attempt("node_modules/.bin/tsc", *options, "check.ts", cwd=directory)

    return check


def test_the_dashboard_fits_grafanas_schema(type_check):
    result = type_check(DASHBOARD)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("word", ["fillOpacity", "multi"])
def test_the_schema_refuses_a_misspelt_key_or_value(type_check, word):
    misspelt = re.sub(f'"{word}"(?!: true)', '"misspelt"', DASHBOARD, count=1)
    assert "misspelt" in type_check(misspelt).stdout


def ask(port: int, endpoint: str, **parameters) -> list:
    answer = fetch(port, f"/api/v1/{endpoint}?{urlencode(parameters)}")
    assert answer, f"Prometheus refused {parameters}"
    data = json.loads(answer)["data"]
    return data["result"] if isinstance(data, dict) else data


def expand(query: str) -> str:
    """As Grafana would, with "All" chosen everywhere."""
    values = {"namespace": ".*", "job": "weft", "instance": ".*", "__rate_interval": "2s"}
    return re.sub(r"\$(\w+)", lambda variable: values[variable[1]], query)


@pytest.fixture(scope="module")
def limited():
    """What to put before a command to give it half a CPU and a gibibyte."""
    with cgroup_of(0.5) as cpu, memory_cgroup(cpu, 1 << 30) as memory:
        yield [*inside(cpu), *inside(memory)]


@pytest.fixture(scope="module")
def toured(limited, tmp_path_factory):
    """The port of a Prometheus that has watched the tour on two instances, and when.

    A third instance has TLS, and a fourth a database.
    """
    directory = tmp_path_factory.mktemp("prometheus")
    (port,) = free_ports(1)
    with ExitStack() as stack:
        flags = [
            "--demo",
            f"--listen={HOST}:0",
            f"--admin-listen={HOST}:0",
            "--procs=2",
            "--shutdown-timeout=1s",
            "--max-queue-time=200ms",  # So that a short tour gets a tenant refused.
        ]
        commands = [
            [*limited, WEFT, *flags],
            [WEFT, *flags, "--cpu-limit=0.5"],
            [WEFT, *flags, *Authority(directory).issue().flags],
        ]
        servers = [stack.enter_context(Server(command)) for command in commands]
        postgres = stack.enter_context(Postgres())
        postgres.create()
        postgres.start()
        urls = {"DATABASE_URL": postgres.url, "REDIS_URL": f"unix:{directory}/none"}
        servers.append(
            stack.enter_context(Server([BANK, f"--listen={HOST}:0", f"--admin-listen={HOST}:0"], urls))
        )
        for server in servers:
            server.await_start()

        config = yaml.safe_load((DEPLOY / "compose/prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "250ms"
        config["rule_files"] = [str(DEPLOY / "prometheus/alerts.yml")]
        (job,) = config["scrape_configs"]
        job["static_configs"][0]["targets"] = [f"{HOST}:{server.admin_port}" for server in servers]
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=warn"]
        stack.enter_context(
            daemon("prometheus", *flags, f"--web.listen-address={HOST}:{port}", cwd=directory)
        )
        wait_until(lambda: fetch(port, "/-/ready"), "Prometheus to start")
        wait_until(lambda: len(ask(port, "query", query="up == 1")) == 4, "a scrape of each")

        start = time.time()
        assert servers[0].get("/%zz").status == 400  # A refusal.
        urls = [f"http://{HOST}:{server.port}" for server in servers[:2]]
        tours = [stack.enter_context(daemon(DEPLOY / "load/tour", url, 3, 1)) for url in urls]
        wrk(servers[3].port, "/slow/0.05", connections=32)
        assert [tour.wait() for tour in tours] == [0, 0]
        orphans = "weft_fibers_orphaned > 0"
        wait_until(lambda: len(ask(port, "query", query=orphans)) == 2, "the orphans to be scraped")
        # Prometheus evaluates a range at whole steps from its start. One more step covers the last scrape.
        yield port, {"start": start, "end": time.time() + STEP_SECONDS}


@pytest.mark.parametrize("name", QUERIES)
def test_each_query_returns_data_that_the_tour_has_moved(toured, name):
    port, period = toured
    result = ask(port, "query_range", query=expand(QUERIES[name]), step=STEP_SECONDS, **period)
    values = [float(value) for series in result for _, value in series["values"]]
    values = list(filter(math.isfinite, values))
    assert values
    assert max(values) > 0 or MAY_STAY_ZERO.search(name)


def test_each_variable_finds_its_values(toured):
    found = {}
    for variable in json.loads(DASHBOARD)["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found[variable["name"]] = len(ask(toured[0], f"label/{label}/values", **{"match[]": expand(series)}))
    assert found == {"namespace": 1, "job": 1, "instance": 4}


def test_the_alerts_use_only_metrics_that_are_served(toured):
    served = set(ask(toured[0], "label/__name__/values"))
    (group,) = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    for rule in group["rules"]:
        assert set(re.findall(r"(?:weft|process)_\w+", rule["expr"])) <= served
