#!/usr/bin/python3
"""Time `sbx-exec -- true` by each way of getting a cgroup, interleaved. On a systemd host:

    tests/guest/startup.py [ROUNDS]

and in a guest's login session:

    tests/guest/lane.py shell --debian 13 -- tests/guest/login tests/guest/startup.py
"""
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

BINARY = Path(__file__).resolve().parents[2] / "build/sbx-exec"
IN_SCOPE = ["systemd-run", "--user", "--scope", "--quiet", "--property=Delegate=yes"]


def milliseconds(wrapper, enforcement):
    started = time.perf_counter()
    subprocess.run([*wrapper, BINARY, "-q", "--set", f"limits.enforcement={enforcement}", "--",
                    "true"], check=True, stdin=subprocess.DEVNULL)
    return 1000 * (time.perf_counter() - started)


def serve_from_named_cgroup():
    """Times one run for each line of input, from a leaf below SBX_CGROUP."""
    parent = "/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().strip().removeprefix("0::")
    Path(parent, "caller").mkdir()
    Path(parent, "caller/cgroup.procs").write_text("0")
    os.environ["SBX_CGROUP"] = parent
    for _ in sys.stdin:
        print(milliseconds([], "cgroup"), flush=True)


def main(rounds):
    with subprocess.Popen([*IN_SCOPE, __file__, "serve"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as helper:
        def from_named_cgroup():
            print(file=helper.stdin, flush=True)
            return json.loads(helper.stdout.readline())

        cases = {"monitor": lambda: milliseconds([], "monitor"),
                 "SBX_CGROUP": from_named_cgroup,
                 "scope": lambda: milliseconds([], "cgroup"),
                 "systemd-run": lambda: milliseconds(IN_SCOPE, "cgroup")}
        times = {name: [] for name in cases}
        for _ in range(rounds):
            for name, case in cases.items():
                times[name].append(case())
                time.sleep(0.3)  # systemd is still removing the last scope
    for name, samples in times.items():
        median = statistics.median(samples)
        print(f"{name:<12} {median:6.1f} ms {median / statistics.median(times['monitor']):5.2f}x")


if __name__ == "__main__":
    if sys.argv[1:] == ["serve"]:
        serve_from_named_cgroup()
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 25)
