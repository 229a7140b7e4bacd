"""Runs sbx-exec with --backend vm, and finds the monitor that it started."""
import contextlib
from pathlib import Path

from harness import set_options

TIMEOUT = 300


class Machines:
    def __init__(self, sbx, settings):
        self.sbx = sbx
        self.settings = settings

    def start(self, *arguments, **options):
        """As Caller.start(). Any setting that the test gives wins over the fixture's."""
        return self.sbx.start("--backend", "vm", *set_options(self.settings), *arguments, **options)

    def run(self, *arguments, **options):
        return self.start(*arguments, **options).wait(TIMEOUT)

    def start_waiting(self, script="read line", **options):
        """Returns once a shell runs in the guest, which then goes on with `script`."""
        job = self.start("-p", "standard", "--", "sh", "-c", f"echo waiting; {script}", **options)
        return job.wait_for("waiting")


def monitor_of(pid):
    """The /proc directory of the QEMU below a launcher, or None."""
    with contextlib.suppress(OSError):
        if Path(f"/proc/{pid}/comm").read_text().startswith("qemu"):
            return Path(f"/proc/{pid}")
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return next(filter(None, map(monitor_of, children)), None)
    return None


def state_of(process):
    """R, S, T and so on, or None once it is gone."""
    with contextlib.suppress(OSError):
        state = (process / "stat").read_text().rpartition(") ")[2][0]
        return None if state in "ZX" else state
    return None
