"""Launchers that are killed at any instant. `scripts/bench kills` is the long form."""
import hashlib
import os
import random
import signal
import subprocess
import time

import pytest

from harness import wait_until
from records import records, states

FILES = ("a.txt", "b.txt", "sub/c.txt")
LINES = 5000


def content_of(number):
    return f"{number:015}\n".encode() * LINES


@pytest.mark.unsanitized("too slow")
def test_a_thousand_kills_leave_nothing(make_caller):
    sbx = make_caller(os.geteuid())
    for name in FILES:
        sbx.write(f"out/{name}", content_of(0))

    def launch(number):
        job = f"mkdir sub; yes {number:015} | head -n {LINES} | tee {' '.join(FILES)} > /dev/null"
        return subprocess.Popen(
            [sbx.binary, "-q", "--report", "report.json", "--export", "**/*.txt", "--", "sh", "-c",
             job], cwd=sbx.work, env=sbx.env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def numbers():
        contents = {(sbx.out / name).read_bytes() for name in FILES}
        found = {int(content[:15]) for content in contents}
        assert contents == set(map(content_of, found)), "a file is partial"
        return found

    def phases_hit():
        """The last record of each attempt that another process had to close."""
        last, hit = {}, set()
        for record in records(sbx):
            if record.get("recovered"):
                hit.add(last.get(record["attempt_id"], "nothing"))
            last[record["attempt_id"]] = record["event"]
        return hit

    # The span follows the machine's load, so that kills keep landing in every phase.
    phases = {"nothing", "started", "delivering"}
    span, chance, finished, seen = 0.02, random.Random(4), 0, set()
    for number in range(1, 3000):
        if number in (1000, 2000) and finished and phases_hit() >= phases:
            break
        launcher = launch(number)
        time.sleep(chance.uniform(0, span))
        launcher.kill()
        status = launcher.wait()
        assert status in (0, -signal.SIGKILL)
        finished += status == 0
        span = min(0.5, span * (0.9 if status == 0 else 1.01))
        if len(numbers()) > 1:
            wait_until(lambda: sbx.run("reconcile").code == 0 and states(sbx) == [])
        whole, = numbers()
        assert status != 0 or whole == number
        seen.add(hashlib.sha256(content_of(whole)).hexdigest())

    wait_until(lambda: sbx.run("reconcile").code == 0 and states(sbx) == [])
    assert finished and phases_hit() >= phases, "the kills did not cover an attempt's whole life"
    assert not list(sbx.work.rglob(".sbx-*"))
    assert {str(path.relative_to(sbx.out)) for path in sbx.out.rglob("*")} == {*FILES, "sub"}
    sbx.run("audit", "verify").expect()
    log = records(sbx)
    closed = [record["attempt_id"] for record in log if record["event"] == "closed"]
    assert len(closed) == len(set(closed)) and set(closed) == sbx.attempt_ids()
    arrived = {record["attempt_id"] for record in log if seen & set(record.get("sha256", ()))}
    assert {record["attempt_id"]: record["delivered"] for record in log
            if record["event"] == "closed"} == {attempt: attempt in arrived for attempt in closed}


@pytest.mark.parametrize("step", ["launcher.map", "launcher.cgroup", "launcher.release",
                                  "launcher.supervise"])
def test_no_job_outlives_a_launcher_that_is_killed_early(sbx, step):
    """The job would sleep on, and the fixture fails the test for any process that is left."""
    sbx.run("--", "sleep", "600", fault=f"{step}:kill").expect(-signal.SIGKILL)
