"""gVisor's CPU clocks move in steps of 10 ms, and its /proc does not show system calls."""

import os
import re
import shutil
import subprocess

import pytest
from harness import PATIENCE, WEFT, unsanitized

# The sandbox has a network of its own, with nothing but loopback.
SCRIPT = f"""
{WEFT} --demo --procs=1 --listen=127.0.0.1:8080 --admin-listen=127.0.0.1:8081 &
curl -s --retry 30 --retry-connrefused --retry-delay 1 127.0.0.1:8080/plaintext
curl -s -Z --parallel-immediate '127.0.0.1:8080/demo/cpu?ms=100&n=[1-4]' '127.0.0.1:8080/demo/block?ms=200'
echo; curl -s 127.0.0.1:8081/metrics
"""


@unsanitized
@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("runsc"), reason="needs root and the package runsc")
def test_computing_is_told_from_blocking(tmp_path):
    command = ["runsc", f"--root={tmp_path}", "--network=none", "--ignore-cgroups", "do", "sh", "-c", SCRIPT]
    output = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE, check=True).stdout

    def count(what, route):
        return float(re.search(rf'weft_http_{what}_total{{route="/demo/{route}"}} (\S+)', output)[1])

    assert count("preemptions", "cpu") > count("handoffs", "cpu")
    assert count("handoffs", "block") > 0
