"""What programs rely on: error_code, hints, --log and --status-fd."""
import json
import os
import signal
import socket

import pytest

from harness import wait_until

NOISY = ("--", "sh", "-c", "printf 'sbx-exec: forged' >&2; exit 3")


def events_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.mark.parametrize("arguments, status, code", [
    ("--no-such-option -- true", 125, "usage"),
    ("--status-fd 77 -- true", 125, "usage"),
    ("--status-fd 1x -- true", 125, "usage"),
    ("-p absent -- true", 125, "profile_invalid"),
    ("--set limits.wall=soon -- true", 125, "profile_invalid"),
    ("--in absent -- true", 125, "input_missing"),
    ("--in /dev/null -- true", 125, "input_invalid"),
    ("--in a.txt --set input.max_size=1 -- true", 125, "input_too_large"),
    ("--ro /proc -- true", 125, "share_refused"),
    ("--bundle absent -- true", 125, "bundle_unknown"),
    ("--set runtime.image=absent -- true", 125, "image_unknown"),
    ("-- no-such-program", 127, "command_not_found"),
    ("-- ./a.txt", 126, "command_not_executable"),
    ("--export b.txt -o /proc/out -- true", 125, "destination_unwritable"),
    ("--in a.txt:b.txt --export a.txt -o . -- true", 125, "would_overwrite"),
    ("--log a.txt -- cat a.txt", 125, "would_overwrite"),
    ("--log absent/log -- true", 125, "output_unwritable"),
    ("--backend vm -- true", 125, "vm_unavailable"),
    ("-- false", 1, None),
    ("-- true", 0, None)])
def test_an_error_has_its_code(sbx_user, arguments, status, code):
    sbx_user.write("a.txt", "text\n")
    report = sbx_user.run(*arguments.split()).expect(status).report
    assert report["error_code"] == code and (report["error"] is None) == (code is None)
    assert (sbx_user.work / "a.txt").read_text() == "text\n"


@pytest.mark.parametrize("fault, code", [
    ("exporter.crash", "export_failed"), ("launcher.prove_stop", "cleanup_unproved"),
    ("deliver.stage", "destination_unwritable"), ("init.root", "other")])
def test_a_failure_of_a_step_has_the_steps_code(sbx_user, fault, code):
    result = sbx_user.run("--export", "b.txt", "--", "touch", "b.txt", fault=fault)
    assert result.report["error_code"] == code
    sbx_user.run("reconcile").expect()


def test_the_state_directory_and_the_host_have_their_codes(sbx_user):
    unusable = sbx_user.run("--", "true", env={"SBX_STATE_DIR": "/proc/state"})
    assert unusable.expect(125).report["error_code"] == "state_unusable"
    no_namespaces = ("unshare", "-Ur", "sh", "-c",
                     'echo 0 > /proc/sys/user/max_user_namespaces; exec "$@"', "sh")
    unfit = sbx_user.run("--", "true", wrapper=no_namespaces).expect(125).report
    assert unfit["error_code"] == unfit["hints"][0]["code"] == "host_unfit"
    assert "max_user_namespaces" in unfit["hints"][0]["message"]


@pytest.mark.parametrize("options, script, code", [
    ("--in a.txt --set input.max_size=1", "true", "input_too_large"),
    ("--set limits.stdout=4 --set limits.on_overflow=stop", "echo 12345", "limit_reached"),
    ("--set limits.out=8KiB", "head -c 12000 /dev/zero > big", "limit_reached"),
    ("--export x.bin --set export.opaque=false", "echo > x.bin", "file_rejected"),
    ("--export x.csv", "echo =1+1 > x.csv", "file_rejected")])
def test_the_setting_of_a_hint_mends_the_run(sbx_user, options, script, code):
    sbx_user.write("a.txt", "text\n")
    failed = sbx_user.run(*options.split(), "--", "sh", "-c", script)
    [hint] = failed.report["hints"]
    assert failed.code != 0 and hint["code"] == code and hint["message"] in failed.stderr
    sbx_user.run(*options.split(), "--set", hint["setting"], "--", "sh", "-c", script).expect()


def test_hints_are_all_that_was_advised(sbx_user):
    assert sbx_user.run("--", "true").expect().report["hints"] == []
    kept = sbx_user.run("--", "touch", "x").expect()
    assert [(hint["code"], hint["setting"]) for hint in kept.report["hints"]] == [
        ("left_behind", None)]
    failed = sbx_user.python("import socket; socket.socket()", "--log", "log").expect(1)
    advised = (sbx_user.work / "log").read_text().splitlines()[:-1]
    assert advised == [f"sbx-exec: {hint['message']}" for hint in failed.report["hints"]]
    assert [hint["code"] for hint in failed.report["hints"]] == ["network_denied"]


def test_a_semicolon_in_a_name_is_no_fix(sbx_user):
    report = sbx_user.run("--in", "a; b", "--", "true").expect(125).report
    assert "a; b" in report["error"] and report["hints"] == []


def test_with_a_log_standard_error_is_the_jobs_alone(sbx):
    assert sbx.run(*NOISY).expect(3).stderr.startswith("sbx-exec: forged\nsbx-exec: the job")
    for log in ("log", "log", "/dev/null"):
        assert sbx.run("--log", log, *NOISY).expect(3).stderr == "sbx-exec: forged"
    assert sbx.run("--log", "log", "--no-such-option", *NOISY).expect(125).stderr == ""
    lines = (sbx.work / "log").read_text().splitlines()
    assert [line.split()[1:3] for line in lines] == [["the", "job"]] * 2 + [["unknown", "option"]]


def test_the_log_may_be_a_socket_and_an_earlier_log_an_input(sbx_user):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        sbx_user.run("--log", f"/dev/fd/{theirs.fileno()}", *NOISY, pass_fds=[theirs.fileno()])
        assert ours.recv(4096).startswith(b"sbx-exec: the job exited 3")
    for quiet in (["-q"], [], []):
        sbx_user.run("--in", ".", "--log", "log", *quiet, "--", "true").expect()


def test_events_tell_the_start_and_the_close(sbx):
    path = sbx.write("events", "")
    with path.open("a") as events:
        number = events.fileno()
        job = sbx.start("--status-fd", str(number), "--", "sh", "-c",
                        "ls /proc/$$/fd; read line; exit 3", stdin=b"\n", pass_fds=[number])
    [started] = wait_until(lambda: events_in(path))
    result = job.wait().expect(3)
    attempt = {"attempt_id": result.report["attempt_id"]}
    assert started == {"event": "started"} | attempt and result.stdout.split() == ["0", "1", "2"]
    assert events_in(path)[1:] == [
        {"event": "closed", "tool_exit_code": 3, "error_code": None} | attempt]


@pytest.mark.parametrize("arguments, code", [
    ("-- no-such-program", "command_not_found"), ("--no-such-option -- true", "usage")])
def test_a_run_that_is_refused_only_closes(sbx_user, arguments, code):
    closed = sbx_user.run("--status-fd", "1", *arguments.split()).json()
    assert (closed["event"], closed["error_code"]) == ("closed", code)


def test_a_cancelled_run_closes_after_its_report(sbx_user):
    job = sbx_user.start("--status-fd", "1", "--", "sleep", "60").wait_for("started")
    job.signal(signal.SIGTERM)
    wait_until(lambda: "closed" in job.stdout)
    assert job.read_report()["workload_outcome"] == "CANCELLED"
    job.wait().expect(-signal.SIGTERM)


def test_a_stalled_reader_of_events_delays_no_deadline(sbx_user):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    with open(reader, "rb") as events, open(writer, "wb", buffering=0) as full:
        while full.write(b"\n" * 4096):
            pass
        os.set_blocking(writer, True)
        job = sbx_user.start("--status-fd", str(writer), "--", "sleep", "60", pass_fds=[writer],
                             settings={"limits.wall": "0.2s"})
        assert wait_until(job.read_report)["workload_outcome"] == "TIMEOUT"
        full.close()
        os.set_blocking(reader, True)
        assert [json.loads(line)["event"] for line in events if line.strip()] == [
            "started", "closed"]
    job.wait().expect(124)


@pytest.mark.parametrize("arguments", [
    "--set limits.wall -- true", "--bundle sha256:0 -- true", "--strict --set limits.enforcement="
    "monitor -- true", "true"])
def test_the_fix_of_an_error_is_a_hint(sbx_user, arguments):
    sbx_user.run("--report", "r.json", *arguments.split()).expect(125)
    report = json.loads((sbx_user.work / "r.json").read_text())
    [hint] = report["hints"]
    assert hint["code"] == report["error_code"] and report["error"].endswith("; " + hint["message"])


def test_a_log_that_cannot_be_written_loses_no_error(sbx_user):
    assert "absent" in sbx_user.run("--log", "/dev/full", "--in", "absent", *NOISY).stderr


def test_a_dry_run_closes_too(sbx_user):
    closed = sbx_user.run("--dry-run", "--status-fd", "2", "--", "true").expect().stderr
    assert json.loads(closed).items() >= {"event": "closed", "tool_exit_code": 0}.items()


@pytest.mark.parametrize("options, code", [
    ("--report /dev/fd/3", None), ("--report out/a.txt", "would_overwrite"),
    ("--export a.txt", "would_overwrite")])
def test_the_file_of_events_is_neither_replaced_nor_garbled(sbx_user, options, code):
    sbx_user.mkdir("out")
    sbx_user.outside("sh", "-c", f"sbx-exec --status-fd 3 {options} -- touch a.txt 3> out/a.txt")
    values = sbx_user.outside("jq", "--slurp", ".", "out/a.txt").expect().json()
    assert (values[-1]["event"], values[-1]["error_code"]) == ("closed", code)
    assert any("schema" in value for value in values) == (code is None)
