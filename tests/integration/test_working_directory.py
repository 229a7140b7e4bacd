"""Inputs are real files that the job may change, and only a changed one is an output."""
import contextlib
import os
import signal
import socket
import sqlite3
from pathlib import Path

import pytest

from harness import wait_until
from machines import Machines

MIB = 1 << 20
ANY_FILE = ("--in", ".:.", "--export", "**")
FORGED_EDIT = """
import mmap, os
before = os.stat("forged.txt")
with open("forged.txt", "r+") as file:
    file.write("new")
os.utime("forged.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
with open("mapped.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
    mapped[:] = mapped[:].replace(b"old", b"new")
os.utime("touched.txt")
os.chmod("opened.txt", 0o600)
open("rewritten.txt", "w").write("old")
os.remove("removed.txt")
open("same.csv", "w").write("old")
assert os.readlink("link") == "kept.txt" and open("shared/big.txt").read() == "old"
"""


def delivered(sbx):
    return {str(path.relative_to(sbx.out)): path.read_text()
            for path in sbx.out.rglob("*") if path.is_file()}


def shell(sbx, script, *options, **run_options):
    return sbx.run(*options, "--", "sh", "-c", script, **run_options)


def check_that_content_decides(sbx, runner):
    for name in ("forged", "mapped", "touched", "opened", "rewritten", "removed", "kept",
                 "shared/big"):
        sbx.write(f"{name}.txt", "old")
    sbx.write("same.csv", "old")
    sbx.write("job.py", FORGED_EDIT)
    (sbx.work / "link").symlink_to("kept.txt")
    result = runner.run("-p", "standard", "--in", ".:.", "--ro", "shared", "--export", "*.txt",
                        "--export", "same.csv", "--", "python3", "job.py").expect()
    assert delivered(sbx) == {"forged.txt": "new", "mapped.txt": "new", "same.csv": "old"}
    assert result.report["rejected"] == result.report["ignored"] == []
    assert (sbx.work / "forged.txt").read_text() == (sbx.work / "removed.txt").read_text() == "old"


@pytest.mark.guest
def test_content_decides_what_has_changed(sbx):
    check_that_content_decides(sbx, sbx)


def test_content_decides_in_a_machine_too(sbx_user, vm_settings):
    check_that_content_decides(sbx_user, Machines(sbx_user, vm_settings))


def test_a_machine_runs_an_input_and_keeps_its_mode_and_time(sbx_user, vm_settings):
    os.utime(sbx_user.write("tools/run", "#!/bin/sh\nstat -c '%a %Y' prog\n", 0o750), (5, 5))
    job = ("--in", "tools/run:prog", "--set", "process.exec=any", "-p", "standard",
           "--set", "export.allow=[]", "--", "./prog")
    assert Machines(sbx_user, vm_settings).run(*job).expect().stdout == "750 5\n"


def test_appending_to_an_exported_input_keeps_its_lines(sbx):
    ledger = sbx.write("ledger.csv", "a,1\n")
    shell(sbx, "echo b,2 >> ledger.csv", "--in", "ledger.csv", "--export", "ledger.csv",
          "-o", ".").expect()
    assert ledger.read_text() == "a,1\nb,2\n"


@pytest.mark.parametrize("script, code", [
    ("cat a.csv", 122), ("echo old > a.csv", 0), ("cp -p /in/a.csv a.csv", 0),
    ("cp -p a.csv /tmp/b; rm a.csv; mv /tmp/b a.csv", 0), ("rm a.csv", 122)])
def test_a_required_input_must_be_written(sbx_user, script, code):
    sbx_user.write("a.csv", "old\n")
    report = shell(sbx_user, script, "--in", "a.csv", "--export", "a.csv").expect(code).report
    assert [each["reason"] for each in report["rejected"]] == (["missing"] if code else [])
    assert delivered(sbx_user) == ({} if code else {"a.csv": "old\n"})


def test_a_changed_input_that_is_not_listed_is_named(sbx_user):
    sbx_user.write("d/a.txt", "old")
    edit = ("printf new > d/a.txt", "--in", "d")
    assert shell(sbx_user, *edit).expect().report["ignored"] == ["d/a.txt"]
    rejecting = shell(sbx_user, *edit, settings={"export.unlisted": "reject"}).expect(122)
    assert rejecting.report["rejected"][0]["reason"] == "unlisted"


def test_the_original_stays_in_in(sbx):
    sbx.write("a.txt", "old\n")
    result = shell(sbx, "rm a.txt; echo new > a.txt; cat /in/a.txt a.txt; echo x > /in/a.txt",
                   "--in", "a.txt").expect(2)
    assert result.stdout == "old\nnew\n" and "Read-only" in result.stderr


def test_a_copy_is_never_setuid_and_always_its_owners_to_read(sbx_root):
    for name, mode in (("setuid", 0o6755), ("closed", 0), ("d/plain", 0o444)):
        sbx_root.write(name, "x", mode)
    (sbx_root.work / "d").chmod(0o050)
    result = shell(sbx_root, "stat -c %a setuid closed d d/plain", *ANY_FILE).expect()
    assert result.stdout.split() == ["755", "400", "550", "444"] and not sbx_root.out.exists()


def test_a_link_that_would_not_resolve_inside_is_spelled_anew(sbx_user):
    sbx_user.write("p/lib/a.txt", "a")
    sbx_user.write("beside.txt", "beside")
    bin = sbx_user.mkdir("p/bin")
    for name, target in (("plain", "../lib/./a.txt"), ("absolute", sbx_user.work / "p/lib/a.txt"),
                         ("around", "../../p/lib"), ("top", sbx_user.work / "p"),
                         ("outer", "../../beside.txt"), ("broken", "nowhere")):
        (bin / name).symlink_to(target)
    result = shell(sbx_user, "find q/bin -mindepth 1 -printf '%f %y %l\\n' | sort",
                   "--in", "p:q").expect()
    assert result.stdout.splitlines() == [
        "absolute l ../lib/a.txt", "around l ../lib", "outer f ", "plain l ../lib/./a.txt",
        "top l .."]
    through = sbx_user.run("--in", "p", "--in", "p/bin/plain:p/bin/plain", "--",
                           "cat", "p/bin/around/a.txt", "p/bin/plain")
    assert through.expect().stdout == "aa"


@pytest.mark.parametrize("profile", ["default", "standard"])
@pytest.mark.parametrize("options, command", [
    (["--in", "build/prog"], "./prog"), (["--in", "build/prog"], "/in/prog"),
    (["--in", "build", "--set", "input.from_args=false"], "build/link"), ([], "build/prog"),
    (["--in", "build/script:prog"], "./prog")])
def test_the_command_may_be_an_input(sbx, profile, options, command):
    sbx.copy("/usr/bin/echo", "build/prog").chmod(0o700)
    sbx.write("build/script", '#!/bin/sh\necho "$1"\n', 0o700)
    (sbx.work / "build/link").symlink_to("prog")
    assert sbx.run("-p", profile, *options, "--", command, "ran").expect().stdout == "ran\n"


def test_code_among_the_inputs_runs_where_the_jobs_own_may_not(sbx_user):
    sbx_user.write("a.c", "int answer(void) { return 42; }")
    sbx_user.outside("gcc", "-shared", "-o", "a.so", "a.c").expect()
    sbx_user.write("helper", "#!/bin/sh\necho helped\n", 0o755)
    job = """
        import ctypes, shutil, subprocess
        print(ctypes.CDLL("./a.so").answer())
        subprocess.run("./helper")
        ctypes.CDLL(shutil.copy("a.so", "./own.so"))"""
    result = sbx_user.python(job, "-p", "data", "--in", "a.so", "--in", "helper",
                             settings={"process.exec": ["/in/helper", "/bin/sh"]}).expect(1)
    assert result.stdout == "42\nhelped\n" and "own.so: failed to map" in result.stderr


@pytest.mark.parametrize("enforcement", ["auto", "monitor"])
def test_inputs_use_up_none_of_the_jobs_limits(sbx, enforcement):
    sbx.write("d/big", bytes(96 * MIB))
    for number in range(40):
        sbx.write(f"d/{number}", "x")
    limits = {"limits.memory": "32MiB", "limits.out": "1MiB", "limits.out_inodes": 4,
              "limits.enforcement": enforcement}
    fits = shell(sbx, "cat d/big > /dev/null; sleep 0.1; head -c 1000K /dev/zero > a; touch b c",
                 "--in", "d", settings=limits).expect()
    assert fits.report["limits_hit"] == []
    over = shell(sbx, "head -c 1100K /dev/zero > a; touch b c e f", "--in", "d", settings=limits)
    assert over.expect(1).report["limits_hit"] == ["out", "out_inodes"]


def test_the_staged_bytes_are_given_back_as_they_are_planted(sbx_user):
    """Otherwise an input would be in memory three times."""
    sbx_user.write("big", b"x" * (64 * MIB))
    job = sbx_user.start("--in", "big", "--", "true", fault="launcher.stage:stop")
    wait_until(lambda: ") T " in Path(f"/proc/{job.pid}/stat").read_text())
    [staged] = [path for path in Path(f"/proc/{job.pid}/fd").iterdir()
                if "memfd:inputs" in os.readlink(path)]
    with staged.open("rb") as held:
        job.signal(signal.SIGCONT)
        job.wait().expect()
        status = os.fstat(held.fileno())
    assert status.st_size == 64 * MIB and status.st_blocks * 512 <= 2 * MIB


def test_a_shared_path_is_at_its_relative_path_too(sbx):
    for name in ("data/a.txt", "deep/er/b.csv", "deep/hidden.txt", "../home/far/c.txt"):
        sbx.write(name, name + "\n")
    (sbx.work / "far").symlink_to("../home/far")
    shares = ("--ro", "data", "--ro", "data/a.txt", "--ro", "deep/er/b.csv", "--ro", "far")
    result = shell(sbx, "find . -type f | sort; cat far/c.txt; touch data/new deep/x; "
                   "chmod 0 deep/er/b.csv", *shares, "--export", "*.csv").expect(1)
    assert result.stdout.split() == [
        "./data/a.txt", "./deep/er/b.csv", "./far/c.txt", "../home/far/c.txt"]
    assert result.stderr.count("Read-only") == 2
    assert shell(sbx, "ls /in", *shares, "-p", "standard", "--set", "process.exec=any",
                 "--export", "**/*.csv").expect().stdout == ""


def test_a_shared_path_gives_way_to_exports_and_to_other_inputs(sbx_user):
    sbx_user.write("data/a.txt", "shared")
    sbx_user.write("other.txt", "other")
    shell(sbx_user, "mkdir data; echo new > data/b.txt", "--ro", "data",
          "--export", "data/*.txt").expect()
    assert delivered(sbx_user) == {"data/b.txt": "new\n"}
    result = shell(sbx_user, "cat data/a.txt", "--ro", "data", "--in", "other.txt:data/a.txt")
    assert result.expect().stdout == "other"


def test_ro_mends_inputs_that_are_too_large(sbx_user):
    for name in ("a.csv", "b.csv"):
        sbx_user.write(name, "1\n" * 300)
    job = ("print(len(open('a.csv').read() + open('b.csv').read()))", "-p", "data", "--set",
           "input.max_size=1000")
    refused = sbx_user.python(*job, fault="launcher.stage").expect(125)
    assert "--ro" in refused.stderr and refused.report["error_code"] == "input_too_large"
    assert sbx_user.python(*job, "--ro", "a.csv").expect().stdout == "1200\n"


@pytest.mark.parametrize("option, spelling", [(".", ".:."), ("data/x.csv", "data")])
def test_a_failed_job_is_told_the_spelling_that_keeps_the_paths(sbx_user, option, spelling):
    sbx_user.write("data/x.csv", "1\n")
    hints = shell(sbx_user, "cat data/x.csv", "--in", option).expect(1).report["hints"]
    assert hints[-1]["code"] == "input_renamed"
    assert hints[-1]["message"].endswith(f"write --in {spelling}")
    assert shell(sbx_user, "cat data/x.csv", "--in", spelling).expect().report["hints"] == []


@pytest.mark.guest
def test_a_shared_directory_leads_to_no_fifo_or_socket_of_the_hosts(sbx):
    shared = sbx.write("d/file", "read\n").parent
    os.mkfifo(shared / "fifo")
    reach = """
        import os, socket
        print(open("d/file").read(), os.path.islink("d"))
        for attempt in (lambda: os.open("d/fifo", os.O_WRONLY | os.O_NONBLOCK),
                        lambda: socket.socket(socket.AF_UNIX).connect("d/socket")):
            try:
                attempt()
                print("reached")
            except OSError:
                print("refused")"""
    with socket.socket(socket.AF_UNIX) as mock, open(shared / "fifo", "r+b", buffering=0):
        mock.bind(str(shared / "socket"))
        mock.listen()
        for name in ("fifo", "socket"):
            (shared / name).chmod(0o666)
        assert sbx.python_outside(reach).stdout.split() == ["read", "False", "reached", "reached"]
        assert sbx.python(reach, "--ro", "d").stdout.split() == [
            "read", "False", "refused", "refused"]


def test_a_shared_directory_with_a_mount_inside_is_whole(sbx_user):
    sbx_user.mkdir("d/mount")
    result = sbx_user.outside("unshare", "-Urm", "sh", "-ec", """
        mount -t tmpfs none d/mount; echo inner > d/mount/a
        sbx-exec --ro d --set export.unlisted=reject -- sh -c 'cat d/mount/a'""")
    assert result.expect().stdout == "inner\n"


def test_a_database_brings_its_log_and_is_not_delivered_under_it(sbx_root):
    with contextlib.closing(sqlite3.connect(sbx_root.work / "a.db", isolation_level=None)) as held:
        held.executescript("pragma journal_mode=wal; create table t (n); insert into t values (1)")
        count = sbx_root.run("--", "sqlite3", "a.db", "select count(*) from t")
        assert count.expect().stdout == "1\n"
        insert = ("--export", "a.db", "-o", ".", "--", "sqlite3", "a.db", "insert into t values(2)")
        assert sbx_root.run(*insert).expect(125).report["error_code"] == "would_overwrite"
    sbx_root.run(*insert).expect()
    assert sbx_root.outside("sqlite3", "a.db", "select sum(n) from t").stdout == "3\n"


def test_what_is_exported_by_name_can_be_written(sbx_user):
    sbx_user.write("d/v1.txt", "one\n")
    sbx_user.write("d/locked.txt", "one\n", 0o444)
    (sbx_user.work / "d/latest.txt").symlink_to("v1.txt")
    (sbx_user.work / "d").chmod(0o555)
    names = ("d/latest.txt", "d/locked.txt", "d/new.txt")
    shell(sbx_user, f"echo two | tee {' '.join(names)}", "--in", "d",
          *(f"--export={name}" for name in names)).expect()
    assert delivered(sbx_user) == dict.fromkeys(names, "two\n")


def test_an_object_file_can_be_removed_where_nothing_may_be_executed(sbx_user):
    sbx_user.write("a.c", "int a;")
    sbx_user.outside("gcc", "-c", "a.c").expect()
    sbx_user.run("-p", "standard", "--", "rm", "a.o").expect()


def test_an_optional_export_onto_an_input_is_refused_before_the_job_runs(sbx_user):
    sbx_user.write("f.txt", "mine")
    result = shell(sbx_user, "echo ran", "--in", "f.txt:g.txt", "-o", ".",
                   settings={"export.allow": ["f.txt"]}).expect(125)
    assert result.stdout == "" and result.report["error_code"] == "would_overwrite"
