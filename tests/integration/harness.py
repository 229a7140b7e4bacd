"""Drives the real sbx-exec as a caller who has a home, a state directory and nothing else.

    result = sbx.run("-p", "csv", "--", "python3", "job.py")
    result = sbx.python("print(1)", settings={"limits.wall": "2s"})
    job = sbx.start("--", "sleep", "60"); job.signal(signal.SIGINT); result = job.wait()

SBX_TEST_BUILD names the build directory, SBX_TEST_SHARED the optional test data, and
SBX_TEST_SLOWDOWN multiplies every timeout. SBX_TEST_SANITIZED names a directory of sanitized
programs, which take the place of those that were built.
"""
import dataclasses
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

import pytest

from sanitizers import SanitizerLog

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SBX_TEST_BUILD", REPO / "build")).resolve()
SHARED = Path(os.environ.get("SBX_TEST_SHARED", REPO.parent / "shared"))
SANITIZED = os.environ.get("SBX_TEST_SANITIZED")
SLOWDOWN = float(os.environ.get("SBX_TEST_SLOWDOWN", 1))
TIMEOUT = 60
UNPRIVILEGED_ID = 54321  # needs no account

# What a login session gives its user, and sbx-exec needs to get a cgroup.
SESSION_VARIABLES = ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SBX_CGROUP")


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout * SLOWDOWN
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"timed out waiting for {what}")
        time.sleep(0.02 * SLOWDOWN)
    return value


def shared_path(name=""):
    """A path in the optional test data. Skips the test when it is absent."""
    if not (SHARED / name).exists():
        pytest.skip("needs the shared test data")
    return SHARED / name


def set_options(settings):
    """{"limits.tasks": 4} -> ["--set", "limits.tasks=4"]. Strings are passed as they are."""
    options = []
    for key, value in (settings or {}).items():
        options += ["--set", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
    return options


@dataclasses.dataclass
class Result:
    code: int  # -N for death by signal N
    stdout_bytes: bytes
    stderr_bytes: bytes
    report: dict | None

    @property
    def stdout(self):
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self):
        return self.stderr_bytes.decode(errors="replace")

    def json(self):
        return json.loads(self.stdout_bytes)

    def expect(self, code=0):
        """Asserts the exit code, showing both streams if it differs."""
        assert self.code == code, (f"exit {self.code}, not {code}\n"
                                   f"stdout: {self.stdout[-2000:]}\nstderr: {self.stderr[-2000:]}")
        return self


class Running:
    """A command in the background. Streams that the test did not redirect go to files."""

    def __init__(self, argv, report_path, stdin, **options):
        self._report_path = report_path
        self._captured = {name: tempfile.TemporaryFile()
                          for name in ("stdout", "stderr") if name not in options}
        self._input = stdin.encode() if isinstance(stdin, str) else stdin
        if isinstance(self._input, bytes):
            stdin = subprocess.PIPE
        else:
            self._input = None
        self.process = subprocess.Popen(argv, stdin=stdin, **self._captured, **options)
        self.pid = self.process.pid
        self.result = None

    def _so_far(self, name):
        if name not in self._captured:
            return b""
        descriptor = self._captured[name].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0)

    @property
    def stdout(self):
        return self._so_far("stdout").decode(errors="replace")

    @property
    def stderr(self):
        return self._so_far("stderr").decode(errors="replace")

    def wait_for(self, text, stream="stdout"):
        """Waits until the command has printed `text`."""
        wait_until(lambda: self.process.poll() is not None or text in getattr(self, stream),
                   f"{text!r} on {stream}")
        assert text in getattr(self, stream), f"ended without printing {text!r}: {self.stderr}"
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=TIMEOUT):
        if self.result is None:
            try:
                if self._input is not None:
                    self.process.communicate(self._input, timeout * SLOWDOWN)
                self.process.wait(timeout * SLOWDOWN)
            except subprocess.TimeoutExpired:
                pytest.fail(f"{self.process.args} did not end: {self.stderr[-2000:]}")
            self.result = Result(self.process.returncode, self._so_far("stdout"),
                                 self._so_far("stderr"), self.read_report())
        return self.result

    def read_report(self):
        try:
            return json.loads(self._report_path.read_bytes()) if self._report_path else None
        except (OSError, ValueError):
            return None

    def end(self):
        for number in (signal.SIGCONT, signal.SIGTERM):
            self.process.send_signal(number)
        try:
            self.process.wait(20 * SLOWDOWN)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        for stream in self._captured.values():
            stream.close()


class Programs:
    """The built programs, in a directory for PATH, runnable by every caller."""

    BUILT = ("sbx-exec", "sbx-serve", "tests/sbx-exec-hooked")

    def __init__(self, directory):
        self.directory = directory
        for built in (BUILD / name for name in self.BUILT):
            if SANITIZED and Path(SANITIZED, built.name).exists():
                built = Path(SANITIZED, built.name).resolve()
            if not built.exists():
                continue
            # AppArmor attaches by the real path, so link unless the other caller cannot get there.
            reachable = os.geteuid() != 0 or all(
                path.stat().st_mode & 0o001 for path in built.parents)
            # The server looks for sbx-exec beside itself, and that may be of another build.
            if reachable and not (SANITIZED and built.name == "sbx-serve"):
                (directory / built.name).symlink_to(built)
            else:
                shutil.copyfile(built, directory / built.name)
                (directory / built.name).chmod(0o755)

    def __getitem__(self, name):
        if not (self.directory / name).exists():
            pytest.fail(f"{name} is not built in {BUILD}")
        return self.directory / name


class Caller:
    """One user of sbx-exec. Commands run in `work`, with `env` as their whole environment."""

    def __init__(self, uid, base, programs):
        self.uid = uid
        self.gid = os.getegid() if uid == os.geteuid() else uid
        self.is_root = uid == 0
        self.base = base
        self.programs = programs
        self._started = []
        os.chown(base, self.uid, self.gid)
        base.chmod(0o755)
        self.work, self.home, self.config, self._reports = (
            self.mkdir(base / name) for name in ("work", "home", "config", "reports"))
        self.state = base / "state"  # sbx-exec creates it
        self.out = self.work / "out"
        self.env = {
            "PATH": f"{programs.directory}:/usr/bin:/bin",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "XDG_CONFIG_HOME": str(self.config),
            "SBX_STATE_DIR": str(self.state),
        }
        if uid == os.geteuid():
            self.env |= {name: os.environ[name] for name in SESSION_VARIABLES if name in os.environ}
        self.sanitizer_log = SanitizerLog(self) if SANITIZED else None

    @property
    def binary(self):
        return self.programs["sbx-exec"]

    @property
    def hooked_binary(self):
        return self.programs["sbx-exec-hooked"]

    def mkdir(self, name):
        """Makes a directory and its parents, owned by the caller. Names are relative to `work`."""
        path = self.base / "work" / name
        if not path.is_dir():
            self.mkdir(path.parent)
            path.mkdir()
            os.chown(path, self.uid, self.gid)
        return path

    def write(self, name, content, mode=0o644):
        path = self.work / name
        self.mkdir(path.parent)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.chown(path, self.uid, self.gid)
        path.chmod(mode)
        return path

    def copy(self, source, name=None):
        source = Path(source)
        return self.write(name or source.name, source.read_bytes(),
                          0o755 if source.stat().st_mode & 0o100 else 0o644)

    def spawn(self, *argv, env=None, cwd=None, stdin=subprocess.DEVNULL, report_path=None,
              **popen_options):
        """Starts any command as the caller, outside the sandbox.

        `env` adds variables, or removes those set to None. `stdin` may be text or bytes, which
        wait() sends through a pipe.
        """
        merged = {name: str(value) for name, value in (self.env | (env or {})).items()
                  if value is not None}
        if self.uid != os.geteuid():
            popen_options = {"user": self.uid, "group": self.gid, "extra_groups": [],
                             **popen_options}
        running = Running(argv, report_path, stdin, env=merged, cwd=self.work / (cwd or ""),
                          **popen_options)
        self._started.append(running)
        return running

    def outside(self, *argv, timeout=TIMEOUT, **options):
        """Runs any command as the caller, outside the sandbox: for controls, shells and make."""
        return self.spawn(*argv, **options).wait(timeout)

    def start(self, *arguments, settings=None, report=True, fault=None, weaken=None, hooked=False,
              wrapper=(), env=None, **options):
        """Starts sbx-exec. A job (arguments with `--`) gets a --report unless `report` is false.

        `settings` become --set options. `fault` and `weaken` choose the hooked binary. `wrapper`
        is a command to put in front. Other options are those of spawn().
        """
        hooks = {"SBX_TEST_FAULT": fault, "SBX_TEST_WEAKEN": weaken}
        binary = self.hooked_binary if hooked or fault or weaken else self.binary
        arguments = list(arguments)
        report_path = None
        if "--" in arguments:
            own = arguments[:arguments.index("--")]
            added = set_options(settings)
            if "--report" in own[:-1]:
                named = own[own.index("--report") + 1]
                report_path = self.work / (options.get("cwd") or "") / named
            elif report and "--dry-run" not in own:
                report_path = self._reports / f"{len(self._started)}-{time.monotonic_ns()}.json"
                added += ["--report", report_path]
            arguments[len(own):len(own)] = added
        else:
            arguments += set_options(settings)
        return self.spawn(*wrapper, binary, *arguments, env=hooks | (env or {}),
                          report_path=report_path, **options)

    def run(self, *arguments, timeout=TIMEOUT, **options):
        """As start(), and waits."""
        return self.start(*arguments, **options).wait(timeout)

    def start_python(self, code, *arguments, **options):
        """Starts a Python snippet as a job. `arguments` are options of sbx-exec."""
        return self.start(*arguments, "--", "python3", "-c", textwrap.dedent(code), **options)

    def python(self, code, *arguments, timeout=TIMEOUT, **options):
        return self.start_python(code, *arguments, **options).wait(timeout)

    def python_outside(self, code, **options):
        return self.outside("python3", "-c", textwrap.dedent(code), **options)

    def attempt_ids(self):
        """Every attempt that a report or the audit log names."""
        reports = (running.read_report() for running in self._started)
        ids = {report.get("attempt_id") for report in reports if isinstance(report, dict)}
        log = self.state / "audit.jsonl"
        if log.is_file() and os.access(log, os.R_OK):
            ids.update(re.findall(r'"attempt_id": ?"([\w-]{8,})"', log.read_text(errors="replace")))
        return ids - {None, ""}

    def finish(self):
        """Ends what still runs. Returns whether anything died by SIGKILL."""
        for running in self._started:
            running.end()
        return any(running.process.returncode == -signal.SIGKILL for running in self._started)
