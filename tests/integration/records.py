"""Reads a caller's attempts, and brings one to a known point."""
import json
import signal
from pathlib import Path

from harness import wait_until


def states(sbx):
    return sorted(attempt["state"] for attempt in sbx.run("status", "--json").expect().json())


def records(sbx):
    return [json.loads(line) for line in sbx.run("audit", "--json").expect().stdout.splitlines()]


def hold_slot(sbx, **options):
    """A job that ends when it is waited for."""
    return sbx.start("--", "sh", "-c", "echo up; read line", stdin=b"\n", **options).wait_for("up")


def only_journal(sbx):
    journal, = (sbx.state / "attempts").iterdir()
    return journal


def rewrite_journal(sbx, change):
    path = only_journal(sbx)
    lines = [json.loads(line) for line in path.read_text().split("\n") if line]
    path.write_text("".join(json.dumps(change(line)) + "\n" for line in lines))


def abandon(sbx):
    job = hold_slot(sbx)
    job.signal(signal.SIGKILL)
    job.process.wait()
    assert states(sbx) == ["ABANDONED"]


def suspended(job):
    wait_until(lambda: ") T " in Path(f"/proc/{job.pid}/stat").read_text(), "it to be suspended")
    return job
