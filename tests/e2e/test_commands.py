import json
import math
import os
import re
import socket
import tomllib

import pytest
from certificates import Authority, Pair
from harness import HOST, SOURCE, run

# Their expected values are model-labelled.
CGROUP_CASES = json.loads((SOURCE / "tests/cases/cgroup_cases.json").read_text())


def settings(*flags, **options):
    result = run("config", *flags, **options)
    assert result.returncode == 0, result.stderr
    return tomllib.loads(result.stdout)


@pytest.mark.parametrize("case", CGROUP_CASES, ids=lambda case: case["name"])
def test_limits_reads_each_cgroup_layout(case, tmp_path):
    for name, contents in case["files"].items():
        file = tmp_path / name.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(contents)
    limits = json.loads(run("limits", "--json", "--root", tmp_path).stdout)
    cpus, limit = len(os.sched_getaffinity(0)), case["expect_limit_cpus"]
    assert limits["cpu_limit"] == (limit and pytest.approx(limit))
    assert (limits["cpus"], limits["procs"]) == (cpus, min(cpus, math.ceil(limit or cpus)))
    assert ("cgroup" in limits["source"]) == (limit is not None and limit <= cpus)


def test_limits_obeys_the_settings(tmp_path):
    limits = json.loads(run("limits", "--json", "--cpu-limit=500m", env={"GOMAXPROCS": "3"}).stdout)
    assert (limits["cpu_limit"], limits["procs"], limits["source"]) == (0.5, 3, "GOMAXPROCS")
    assert "cpu_limit  none" in run("limits", "--root", tmp_path).stdout


def test_every_kind_of_value_is_trimmed(tmp_path, pair):
    file = tmp_path / "weft.toml"
    file.write_text("max_threads = 7")
    values = {name: settings(*pair.flags)[name] for name in ("tls_cert", "tls_key")}
    values |= {"config": file, "static": f"/files={tmp_path}", "proxy": f"/api=http://{HOST}:9"}
    values |= {"debug_allow": "::1", "procs": 3, "idle_timeout": "5s", "pacing": "off"}
    clean = settings(*(f"--{name.replace('_', '-')}={value}" for name, value in values.items()))
    assert clean["max_threads"] == 7
    assert settings(env={f"WEFT_{name.upper()}": f" {value}\r" for name, value in values.items()}) == clean
    assert settings(*(f"--{name.replace('_', '-')}={value}\r" for name, value in values.items())) == clean


def test_a_body_limit_of_zero_is_warned_of_and_off_is_not():
    zero, off = run("config", "--max-body-size=0"), run("config", "--max-body-size=off")
    assert zero.returncode == 0 and "'off'" in zero.stderr
    assert (tomllib.loads(off.stdout)["max_body_size"], off.stderr) == ("off", "")


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path):
    file = tmp_path / "weft.toml"
    file.write_text("max_threads = 1\nblocking_threads = 1\nprocs = 1\ndemo = true")
    env = {"WEFT_MAX_THREADS": "2", "WEFT_BLOCKING_THREADS": "2", "WEFT_PORT": "tcp://10.0.0.1:80"}
    found = settings("--config", file, "--max-threads=3", env=env)
    assert [found[key] for key in ("max_threads", "blocking_threads", "procs", "demo")] == [3, 2, 1, True]


def test_the_sample_file_is_the_defaults():
    assert tomllib.loads((SOURCE / "config/weft.toml").read_text()).keys() == settings().keys()
    assert settings("--config", SOURCE / "config/weft.toml") == settings()


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        (["--max-bodysize=1"], {}, "did you mean '--max-body-size'?"),
        (["--procs=1025"], {}, "from 1 to 1024"),
        ([], {"WEFT_IDLE_TIMEOUT": "60"}, "WEFT_IDLE_TIMEOUT"),
        (["helth"], {}, "did you mean 'health'?"),
    ],
)
def test_a_mistake_exits_2(flags, env, message):
    result = run(*flags, env=env)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--proxy=/api"], "expected PREFIX=URL"),
        (["--proxy=/api=ftp://localhost"], "for proxy"),
        (["--static=/=/no/such/directory"], "cannot open the directory"),
        ([f"--static=/a={SOURCE}", f"--static=/a={SOURCE}"], "for static"),
        (["--tls-cert=cert.pem"], "TLS needs both"),
        (["--tls-cert=/no/cert.pem", "--tls-key=/no/key.pem"], "/no/cert.pem"),
        ([f"--listen={HOST}:9", f"--admin-listen={HOST}:9"], "need different ports"),
        (["--listen=[::]:9", "--admin-listen=[::1]:9"], "need different ports"),
    ],
)
def test_config_refuses_what_the_server_would(flags, message):
    for command in (["config"], []):
        result = run(*command, f"--listen={HOST}:0", f"--admin-listen={HOST}:0", *flags)
        assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


def test_config_knows_which_listeners_clash():
    hosts = ["", "0.0.0.0", "127.0.0.2", "[::1]"]
    assert [run("config", f"--listen={host}:8081").returncode for host in hosts] == [2, 2, 0, 0]


def test_config_tries_the_key_on_the_certificate(tmp_path):
    authority = Authority(tmp_path)
    pair, other = authority.issue(), authority.issue()
    assert settings(*pair.flags)["tls_key"] == str(pair.key)
    result = run("config", *Pair(pair.cert, other.key).flags)
    assert result.returncode == 2 and str(other.key) in result.stderr


def test_help_fits_its_width_and_its_examples_are_accepted(tmp_path, monkeypatch):
    usage = run("--help").stdout
    assert max(map(len, usage.splitlines())) <= 100
    assert usage.index("--proxy PREFIX=URL") < usage.index("Serving:")

    monkeypatch.chdir(tmp_path)
    pair = Authority(tmp_path).issue()
    pair.cert.rename("cert.pem")
    pair.key.rename("key.pem")
    (tmp_path / "public").mkdir()
    (tmp_path / "weft.toml").touch()
    examples = re.findall(r"^  (?:\w+=\w+ )?weft (?:config )?([^>\n]*)", usage, re.MULTILINE)
    assert len(examples) == 5
    for flags in examples:
        settings(*flags.split())


def test_version_names_the_libraries():
    text = run("--version").stdout
    assert text.startswith("weft 0.")
    for library in (
        "OpenSSL",
        "nghttp2",
        "Boost.Context",
        "CLI11",
        "fmt",
        "llhttp",
        "json",
        "toml++",
    ):
        assert re.search(rf"{re.escape(library)} +\d+\.\d+\.\d+\n", text), library


@pytest.mark.parametrize("flag", ["--listen", "--admin-listen"])
def test_a_port_in_use_exits_1(flag):
    with socket.create_server((HOST, 0)) as taken:
        address = f"{HOST}:{taken.getsockname()[1]}"
        result = run("--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0", flag, address)
    assert result.returncode == 1
    assert f"cannot listen on {address}: Address already in use" in result.stderr


def test_health_passes_only_while_the_server_is_ready(start):
    server = start("--shutdown-delay=10m")
    for host in (HOST, "", "0.0.0.0"):
        assert run("health", "--admin-listen", f"{host}:{server.admin_port}").returncode == 0
    server.signal()
    server.await_line("shutting down")
    result = run("health", env={"WEFT_ADMIN_LISTEN": f":{server.admin_port}"})
    assert (result.returncode, result.stderr) == (1, "weft: not ready: shutting down\n")
    server.expect_abandoned_fibers()
    server.signal()


def test_health_fails_when_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        result = run("health", "--admin-listen", f":{reserved.getsockname()[1]}")
    assert result.returncode == 1 and "refused" in result.stderr


def test_the_first_line_says_which_procs_and_why(start):
    server = start("--log-format=json", "--cpu-limit=0.5", env={"WEFT_PROCS": "3"})
    line = json.loads(server.log[0])
    assert (line["procs"], line["procs_from"], line["cpu_limit"]) == (3, "WEFT_PROCS", 0.5)
    assert server.metric("weft_sched_procs") == 3
    server.await_line("procs is above the CPU limit")


def test_every_switch_takes_the_same_forms():
    def settings(*flags):
        result = run(*flags)
        assert result.returncode == 0, result.stderr
        return tomllib.loads(result.stdout)

    defaults = settings("config")
    keys = [key for key, value in defaults.items() if isinstance(value, bool)] + ["access_log_query"]
    flags = ["--" + key.replace("_", "-") for key in keys]
    for value, word in ((True, "on"), (False, "No")):
        wanted = defaults | dict.fromkeys(keys, value)
        assert settings(*(each for flag in flags for each in (flag, word)), "config") == wanted
        assert settings("config", *(f"{flag}={word}" for flag in flags)) == wanted
    assert settings(*flags, "config") == defaults | dict.fromkeys(keys, True)
    assert "--compress: bad value 'maybe'" in run("config", "--compress", "maybe").stderr
