"""An exporter that crashes, hangs or lies delivers nothing; and the caps that it runs under."""
import re
import signal
from pathlib import Path

import pytest

import harness

JOB = ("--export", "a.txt", "--", "sh", "-c", "echo new > a.txt; echo private > b.txt")


def assert_nothing_delivered(sbx, result):
    assert not result.report["delivered"] and result.report["artifacts"] == []
    assert result.report["cleanup_outcome"] == "VERIFIED"
    assert {path.name: path.read_text() for path in sbx.out.iterdir()} == {"a.txt": "old\n"}


def exporter_of(launcher):
    """Its directory in /proc, once it has confined itself."""
    for pid in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
        process = Path("/proc", pid)
        try:
            if ((process / "cmdline").read_bytes().endswith(b"__exporter\0")
                    and "Seccomp:\t2" in (process / "status").read_text()):
                return process
        except OSError:
            pass  # the sandbox's init, which has just ended
    return None


@pytest.mark.parametrize("fault, message", [
    ("walk", "the exporter failed"),
    ("silence", "records are incomplete"),
    ("crash", "the exporter failed"),
    ("lie", "export.allow does not list"),
    ("hang", "raise lifecycle.export"),
])
def test_a_faulty_exporter_delivers_nothing(sbx, fault, message):
    sbx.write("out/a.txt", "old\n")
    settings = {"lifecycle.export": "500ms"} if fault == "hang" else {}
    result = sbx.run(*JOB, fault=f"exporter.{fault}", settings=settings).expect(125)
    assert message in result.stderr
    assert result.report["workload_outcome"] == "SUCCESS"
    assert_nothing_delivered(sbx, result)

    sbx.run(*JOB, hooked=True).expect(0)
    assert (sbx.out / "a.txt").read_text() == "new\n"


@pytest.mark.unsanitized("the exporter has no exec and no memory cap there")
def test_the_exporter_runs_under_its_caps_and_a_cancel_ends_it(sbx):
    sbx.write("out/a.txt", "old\n")
    launcher = sbx.start("-p", "csv", "--set", "process.exec=any", *JOB, fault="exporter.hang",
                         settings={"lifecycle.export": "2m", "lifecycle.deadline": "10m"})
    exporter = harness.wait_until(lambda: exporter_of(launcher), "the exporter")
    limits = dict(re.findall(r"Max (.+?)  +\S+ +(\S+)", (exporter / "limits").read_text()))
    assert [limits[name] for name in ("cpu time", "address space", "processes", "open files")] == [
        "5", str(64 << 20), "4", "32"]
    launcher.signal(signal.SIGTERM)
    assert_nothing_delivered(sbx, launcher.wait().expect(-signal.SIGTERM))
    assert not exporter.exists()
