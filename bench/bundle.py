#!/usr/bin/env python3
"""What a bundle of 10,000 files costs: to build, to verify, and at each launch."""
import hashlib
import os
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from lifecycle import BUILT, PYTHON, TRUE, row
from timing import medians, once

FILES = 10_000
FILES_PER_PACKAGE = 10


def write_wheel_and_lock() -> None:
    info = "many-1.0.dist-info"
    files = {f"many/part{number // 1000}/package{number // FILES_PER_PACKAGE}/module{number}.py":
             f"VALUE = {number}\n" * 100 for number in range(FILES)}
    files[f"{info}/METADATA"] = "Metadata-Version: 2.1\nName: many\nVersion: 1.0\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in files)
    wheel = Path("many-1.0-py3-none-any.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
    Path("requirements.txt").write_text(f"many==1.0 --hash=sha256:{digest}\n")


def main() -> None:
    binary = str(BUILT.resolve())
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        os.chdir(directory)
        os.environ["SBX_STATE_DIR"] = f"{directory}/state"
        write_wheel_and_lock()
        started = time.perf_counter()
        subprocess.run([binary, "bundle", "build", "--lock", "requirements.txt", "--from", ".",
                        "--python", PYTHON, "--name", "many"],
                       check=True, stdout=subprocess.DEVNULL)
        row(f"bundle of {FILES:,} files, build", f"{time.perf_counter() - started:.1f} s")
        row(f"bundle of {FILES:,} files, verify", f"{once([binary, 'bundle', 'verify']):.0f} ms")
        times = medians({"with": [binary, "-q", "--bundle", "many", "--", *TRUE],
                         "without": [binary, "-q", "--", *TRUE]}, 100)
        row(f"bundle of {FILES:,} files, added to a launch",
            f"{times['with'] - times['without']:.1f} ms",
            f"{times['with']:.2f} ms against {times['without']:.2f} ms")


if __name__ == "__main__":
    main()
