"""A tool for an agent: run the Python that a model wrote, and tell the model what happened.

    python3 run_python.py [INPUT]... < code.py
"""
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def run_python(code: str, inputs: Sequence[Path] = (), out: Path = Path("out"),
               seconds: float = 30) -> dict[str, Any]:
    """The code sees `inputs` by their base names. Files that pass validation arrive in `out`."""
    # The `data` profile copies the CSV and Python files of the working directory: use an empty one.
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "main.py").write_text(code, encoding="utf-8")
        run = subprocess.run(
            ["sbx-exec", "--quiet", "--profile", "data", "--report", "report.json",
             "--set", f"limits.wall={seconds}", "--set", "limits.stdout=16KiB",
             "--set", "limits.stderr=16KiB", "--out", str(out.absolute()),
             *(f"--in={path.absolute()}" for path in inputs), "--", "python3", "main.py"],
            cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, check=False,
            encoding="utf-8", errors="replace")
        # The job can print anything and exit with any number. Only the report is the authority.
        report = json.loads(Path(directory, "report.json").read_bytes())
    delivered = report["artifacts"] if report["delivered"] else []
    return {
        **{key: report[key] for key in ("workload_outcome", "exit_code", "error", "limit",
                                        "denials", "rejected")},
        "files": [str(out / artifact["path"]) for artifact in delivered],
        "stdout": run.stdout,
        "stderr": run.stderr,
    }


if __name__ == "__main__":
    print(json.dumps(run_python(sys.stdin.read(), [Path(name) for name in sys.argv[1:]]), indent=2))
