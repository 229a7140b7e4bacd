"""Run clang-tidy: tidy.py BUILD_DIRECTORY FILE...

Most of clang-tidy's time goes into library headers, so the sources of each build target are
checked as one unity file. Headers are checked through the sources that include them.
"""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Flags = tuple[str, ...]

# Clang does not know all of GCC's options, and these are the ones that change what is parsed.
KEPT_FLAGS = ("-I", "-D", "-U", "-std=", "-isystem")
ANALYZER_FLAGS = ("-Xclang", "-analyzer-config", "-Xclang", "max-nodes=4000")


def compile_flags(build: Path) -> dict[Path, Flags]:
    """Each source's flags. They name the target's own directory, so they tell targets apart."""
    flags: dict[Path, Flags] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags.setdefault((build / entry["file"]).resolve(),
                         tuple(word for word in words if word.startswith(KEPT_FLAGS)))
    return flags


def generate_headers(build: Path) -> None:
    targets = json.loads((build / "meson-info/intro-targets.json").read_text())
    headers = [os.path.relpath(name, build) for target in targets for name in target["filename"]
               if name.endswith((".hpp", ".h", ".inc"))]
    if headers:
        subprocess.run(["ninja", "-C", build, *headers], check=True, stdout=subprocess.DEVNULL)


def units(files: list[Path], known: dict[Path, Flags]) -> list[tuple[Flags, list[Path]]]:
    """Groups the files by target. One that meson does not build, such as a fuzzer, goes alone."""
    generic = ("-std=c++20", f"-I{Path.cwd() / 'src'}", f"-I{Path.cwd() / 'tests/unit'}")
    sources = [file for file in files if file.suffix == ".cpp"]
    included = "".join(file.read_text() for file in files)
    targets: dict[Flags, list[Path]] = defaultdict(list)
    alone = [file for file in files if file.suffix != ".cpp" and f'{file.name}"' not in included]
    for source in sources:
        (targets[known[source]] if source in known else alone).append(source)
    grouped = [*targets.items(), *((generic, [file]) for file in alone)]
    return sorted(grouped, key=lambda unit: -sum(file.stat().st_size for file in unit[1]))


def tidy(build: Path, flags: Flags, files: list[Path]) -> bool:
    started = time.monotonic()
    # The static analyzer follows includes only from a file that has "UnifiedSource" in its name.
    with tempfile.NamedTemporaryFile("w", dir=build, prefix="UnifiedSource", suffix=".cpp") as unit:
        unit.writelines(f'#include "{file}"\n' for file in files)
        unit.flush()
        in_tests = files[0].is_relative_to(Path.cwd() / "tests")
        result = subprocess.run(
            ["clang-tidy", "--quiet", *(["--checks=-clang-analyzer-*"] if in_tests else []),
             unit.name, "--", *flags, *ANALYZER_FLAGS],
            cwd=build, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    findings = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", result.stdout)
    name = os.path.relpath(os.path.commonpath(files))
    print(f"{findings}  {name}: {time.monotonic() - started:.0f} s", flush=True)
    return result.returncode == 0


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    generate_headers(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: tidy(build, *unit), units(files, compile_flags(build))))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
