"""What a user's program, shop.cc, gets from app::main."""

import select
import tomllib

from harness import HOST, SHOP, Server, run, wait_until

ADDRESSES = ["--listen", f"{HOST}:0", "--admin-listen", f"{HOST}:0"]


def test_it_has_its_own_name_and_settings():
    assert run("--version", program=SHOP).stdout.startswith("shop 1.2 (weft ")
    usage = run("--help", program=SHOP).stdout
    assert "Usage: shop" in usage and "--cache-size SIZE" in usage and "--demo" not in usage
    found = tomllib.loads(run("config", "--cache-size=2Mi", program=SHOP, env={"WEFT_SHELVES": "3"}).stdout)
    assert (found["cache_size"], found["shelves"]) == ("2MiB", 3)


def test_it_can_refuse_its_settings():
    for command in (["config"], ADDRESSES):
        for flag, message in (("--shelves=10", "from 1 to 9"), ("--greeting=", "may not be empty")):
            result = run(*command, flag, program=SHOP)
            assert result.returncode == 2 and message in result.stderr


def test_only_serving_makes_its_routes_which_may_refuse_too():
    assert run("config", "--greeting=Go away", program=SHOP).returncode == 0
    result = run(*ADDRESSES, "--greeting=Go away", program=SHOP)
    assert result.returncode == 2 and "is rude" in result.stderr


def test_its_routes_follow_its_settings_and_its_metrics_are_served(start):
    shop = start("--greeting=Hi", program=SHOP)
    assert shop.get("/").text == "Hi"
    assert shop.metric("shop_visits_total") == 1
    assert shop.metric("weft_build_info", program="shop", version="1.2") == 1


def test_readiness_names_each_check_that_fails(start):
    shop = start(program=SHOP)
    assert shop.admin("/readyz").status == 200
    shop.get("/sell-out")
    shop.get("/hang-database")
    answer = shop.admin("/readyz")
    assert (answer.status, answer.text) == (503, "stock: not ready\ndatabase: no answer in time\n")
    assert shop.admin("/healthz").status == 200


def test_a_check_that_blocks_fails_in_time_and_leaves_the_admin_listener_its_threads(start):
    shop = start(program=SHOP)
    shop.get("/toggle-disk")
    for _ in range(10):
        answer = shop.admin("/readyz")
        assert (answer.status, answer.text) == (503, "disk: no answer in time\n")
    assert shop.admin("/healthz").status == 200
    shop.get("/toggle-disk")
    wait_until(lambda: shop.admin("/readyz").status == 200, "the check to pass")


def test_a_leak_is_an_orphan_with_its_route_and_site_but_a_daemon_is_not(start):
    shop = start(program=SHOP)
    shop.get("/leak")
    shop.await_metric("weft_fibers_orphaned", 1)
    (labels,) = [labels for name, labels, _ in shop.series() if name == "weft_fibers_orphaned_by_site"]
    assert labels["route"] == "/leak" and "shop.cc:" in labels["spawned_at"]


def test_a_handler_that_has_changed_threads_reads_its_own_errno(start):
    server = start("--procs=1", program=SHOP)
    moving = server.connect().send("/errno")
    # A hand-off brings another thread.
    wait_until(lambda: server.get("/block") and select.select([moving.socket], [], [], 0)[0], "it to move")
    assert moving.answer().text == "right"


def test_a_signal_ends_a_start_up_that_is_stuck():
    with Server([SHOP, *ADDRESSES, "--warm-up=1h"]) as shop:
        shop.await_line("warming up")
        shop.signal()
        assert shop.wait() == 0
