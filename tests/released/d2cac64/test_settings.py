"""Every setting that this release added keeps its three spellings and its default."""

import json
import tomllib

import pytest
from running import HERE, WEFT, run

CHANGED = tomllib.loads((HERE / "changed.toml").read_text())


@pytest.fixture(autouse=True)
def beside_the_keys(keys, monkeypatch):
    monkeypatch.chdir(keys)


def config(*flags, env=None):
    """The added settings, as `weft config` prints them."""
    result = run(WEFT, "config", *flags, env=env)
    assert result.returncode == 0, result.stderr
    printed = tomllib.loads(result.stdout)
    return {key: printed[key] for key in CHANGED}


def words(value):
    items = value if isinstance(value, list) else [value]
    return [item if isinstance(item, str) else json.dumps(item) for item in items]


def test_the_defaults_stay():
    assert config() == config("--config", HERE / "defaults.toml")


def test_every_key():
    assert config("--config", HERE / "changed.toml") == CHANGED
    assert config(env={"WEFT_CONFIG": str(HERE / "changed.toml")}) == CHANGED


def test_every_flag():
    flags = [f"--{key.replace('_', '-')}={word}" for key, value in CHANGED.items() for word in words(value)]
    assert config(*flags) == CHANGED


def test_every_variable():
    assert (
        config(env={f"WEFT_{key.upper()}": ",".join(words(value)) for key, value in CHANGED.items()})
        == CHANGED
    )
