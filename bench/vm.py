#!/usr/bin/env python3
"""The example job in a machine, from its snapshot and from a cold boot: vm.py [tcg|kvm]"""
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from lifecycle import BUILT, MIB, REPO, ratio_row, row
from timing import medians, once

ROUNDS = 9


def main() -> None:
    accel = sys.argv[1] if len(sys.argv) > 1 else "tcg"
    binary = str(BUILT.resolve())
    build = [str(REPO / "scripts/build-vm-image"), "--binary", binary]
    image = subprocess.run(build + ["--kvm"] * (accel == "kvm"), check=True, text=True,
                           stdout=subprocess.PIPE).stdout.strip()

    def example(*options: str) -> list[str]:
        return [binary, "-q", "-p", "csv", "--backend", "vm", "--set", f"vm.image={image}",
                "--set", f"vm.accel={accel}", "--set", "lifecycle.setup=2m", *options,
                "--", "python", "job.py"]

    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        for name in ("job.py", "sales.csv"):
            shutil.copy(REPO / "examples/sales-summary" / name, directory)
        os.chdir(directory)
        os.environ["SBX_STATE_DIR"] = f"{directory}/state"
        times = medians({"snapshot": example(), "cold": example("--set", "vm.snapshot=false")},
                        ROUNDS)
        ratio_row(f"vm ({accel}), example job, snapshot / cold boot", times["snapshot"],
                  times["cold"])
        once(example("--report", "report.json"))
        usage = json.loads(Path("report.json").read_text())["vm"]["usage"]
        row(f"vm ({accel}), example job, the monitor's memory",
            f"{usage['peak_memory_bytes'] // MIB} MiB",
            f"{usage['peak_tasks']} tasks, {usage['cpu_ms']} ms of CPU")


if __name__ == "__main__":
    main()
