#!/usr/bin/env python3
"""Kills launchers at random instants while they deliver several files: kills.py [COUNT]

After every kill no process may survive, and the destination must hold one whole set or be about to
be settled. The audit log is compared with what was seen there. Run as root, a quarter of the
workers stay root, for the cgroups, and the others drop to an unused uid.
"""
import collections
import contextlib
import ctypes
import hashlib
import json
import multiprocessing
import os
import random
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lifecycle import BUILT, UNUSED_ID
from timing import QUIET

FILES = ("a.txt", "b.txt", "sub/c.txt")
KILLS_PER_BATCH = 250
PR_SET_CHILD_SUBREAPER = 36
IN_MOVED_TO = 0x80
LIBC = ctypes.CDLL(None)
FAULTS = ("survivors", "mixed sets", "false audit records", "leftovers", "failed runs")
Tally = collections.Counter[str]


def count_survivors() -> int:
    """A killed launcher's processes become our children, and must end by themselves."""
    deadline = time.monotonic() + 20
    with contextlib.suppress(ChildProcessError):
        while time.monotonic() < deadline:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                signal.sigtimedwait([signal.SIGCHLD], 1)
        survivors = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
        for pid in map(int, survivors):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        return len(survivors)
    return 0


class Batch:
    """One destination and one state directory. Each run writes its own number into every file."""

    def __init__(self, binary: str, work: Path) -> None:
        self.binary = binary
        self.out = work / "out"
        self.state = work / "state"
        self.environment = {"PATH": "/usr/bin:/bin", "SBX_STATE_DIR": str(self.state)}
        self.tally = Tally()
        self.seen: set[str] = set()  # the numbers that were the whole set at some time
        self.unobserved: set[str] = set()  # left to a later run, which may have replaced them
        self.span = 0.03
        (self.out / "sub").mkdir(parents=True)
        self.renames = LIBC.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        LIBC.inotify_add_watch(self.renames, bytes(self.out), IN_MOVED_TO)
        for name in FILES:
            (self.out / name).write_text("0\n")

    def tool(self, *arguments: str) -> bool:
        done = subprocess.run([self.binary, *arguments], env=self.environment, check=False,
                              capture_output=True)
        return done.returncode == 0

    def numbers(self) -> set[str]:
        return {(self.out / name).read_text() for name in FILES}

    def renamed(self) -> bytes:
        """Holds the names that files in the destination got since the last call."""
        try:
            return os.read(self.renames, 1 << 20)
        except BlockingIOError:
            return b""

    def wait_for_first_rename(self) -> None:
        while select.select([self.renames], [], [], 1)[0]:
            if FILES[0].encode() in self.renamed():
                return

    def run_and_kill(self, number: int) -> None:
        # Some jobs would never end, so that one that outlived its launcher would show.
        endless = number % 16 == 0
        job = "".join(f"echo {number} > {name}; " for name in FILES)
        command = [self.binary, "-q", "-o", str(self.out), "--export", "**/*.txt", "--", "/bin/sh",
                   "-c", "exec sleep 600" if endless else f"mkdir sub; {job}"]
        self.renamed()
        launcher = os.posix_spawn(self.binary, command, self.environment, setsigmask=[],
                                  file_actions=[*QUIET, (os.POSIX_SPAWN_DUP2, 1, 2)])
        # The renames take microseconds, so chance alone would hardly ever land between two.
        if number % 16 == 8:
            self.wait_for_first_rename()
        else:
            time.sleep(random.uniform(0, self.span))
        os.kill(launcher, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(launcher, 0)[1])
        self.tally[{0: "finished", -signal.SIGKILL: "kills"}.get(status, "failed runs")] += 1
        # The span follows the machine's load, so that kills keep landing in every phase.
        self.span = min(2, self.span * (0.85 if status == 0 else 1.01))
        self.tally["survivors"] += count_survivors()

    def look(self, number: int) -> None:
        numbers = self.numbers()
        self.tally["between renames"] += len(numbers) > 1 and f"{number}\n" in numbers
        if (self.out / f".sbx-delivery-{os.geteuid()}").exists() and len(numbers) > 1:
            if random.random() < 0.5:  # then it is left to the next run, which is killed too
                self.unobserved |= numbers - self.seen
                return
            self.tally["failed runs"] += not self.tool("reconcile")
            numbers = self.numbers()
        self.tally["mixed sets"] += len(numbers) > 1
        self.seen |= numbers

    def check_audit(self, runs: int) -> None:
        texts = {hashlib.sha256(f"{n}\n".encode()).hexdigest(): f"{n}\n" for n in range(runs + 1)}
        wrote: dict[str, str] = {}
        verdicts: dict[str, list[bool | None]] = {}
        for log in sorted(self.state.glob("audit*.jsonl")):
            for record in map(json.loads, log.read_text().splitlines()):
                closings = verdicts.setdefault(record["attempt_id"], [])
                if record["event"] == "delivering":
                    wrote[record["attempt_id"]] = texts[record["sha256"][0]]
                if record["event"] == "closed":
                    closings.append(record["delivered"])
        false = len(self.seen - {"0\n"} - set(wrote.values())) + (not self.tool("audit", "verify"))
        for attempt, closings in verdicts.items():
            text = wrote.get(attempt)
            true = [[True]] if text in self.seen else [[False]]
            if text in self.unobserved:
                true.append([True])
            self.tally["unknown"] += closings == [None]
            false += closings not in (*true, [None])
        self.tally["false audit records"] += false

    def run(self, kills: int) -> Tally:
        runs = 0
        while self.tally["kills"] + self.tally["failed runs"] < kills:
            runs += 1
            self.run_and_kill(runs)
            self.look(runs)
        self.tally["failed runs"] += not self.tool("reconcile")
        self.tally["mixed sets"] += len(self.numbers()) > 1
        self.seen |= self.numbers()
        left = {str(path.relative_to(self.out)) for path in self.out.rglob("*")} - {*FILES, "sub"}
        self.tally["leftovers"] += len(left) + len(list(self.state.glob("attempts/*")))
        self.check_audit(runs)
        return self.tally


def run_batch(order: tuple[str, str, int, int]) -> Tally:
    """In a process of its own."""
    binary, base, uid, kills = order
    if uid != os.geteuid():
        os.setgroups([])
        os.setgid(uid)
        os.setuid(uid)
    LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    with tempfile.TemporaryDirectory(dir=base) as work:
        os.chdir(work)
        return Batch(binary, Path(work)).run(kills)


def main() -> None:
    if len(sys.argv) > 2 or not (count := "".join(sys.argv[1:]) or "100000").isdigit():
        sys.exit("usage: kills.py [COUNT]")
    is_root = os.geteuid() == 0
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="sbx-bench-", dir="/var/tmp") as base:
        os.chmod(base, 0o1777 if is_root else 0o700)
        binary = str(shutil.copy(BUILT, base) if is_root else BUILT)
        orders = [(binary, base, UNUSED_ID if is_root and batch % 4 else os.geteuid(),
                   min(KILLS_PER_BATCH, int(count) - done))
                  for batch, done in enumerate(range(0, int(count), KILLS_PER_BATCH))]
        # A run spends much of its time waiting for the disk.
        with multiprocessing.Pool(3 * len(os.sched_getaffinity(0)), maxtasksperchild=1) as pool:
            tally = sum(pool.imap_unordered(run_batch, orders), Tally())
    print(f"{tally['kills']:,} kills in {time.monotonic() - started:.0f} s, "
          f"{tally['between renames']:,} of them between two renames: "
          + ", ".join(f"{tally[fault]} {fault}" for fault in FAULTS)
          + f"; {tally['unknown']} deliveries audited as unknown")
    sys.exit(any(tally[fault] for fault in FAULTS))


if __name__ == "__main__":
    main()
