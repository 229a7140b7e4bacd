"""Signals, parents, pipes and terminals: however sbx-exec is started, it behaves."""
import os
import pty
import signal
import socket
import subprocess
import threading
import time

import pytest

from harness import wait_until

HANDLES = """
    import signal, time
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: print("handled", number))
    open("summary.csv", "w").write("a\\n")
    print("up")
    time.sleep(60)
    """


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_job_once_and_then_ends_us(sbx_user, number):
    job = sbx_user.start_python(HANDLES, "-p", "csv", start_new_session=True,
                                preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    job.wait_for("up")
    os.killpg(job.pid, number)  # to the whole group, as a terminal sends it
    job.wait_for("handled")
    job.signal(signal.SIGTERM)
    result = job.wait().expect(-number)
    assert result.stdout == f"up\nhandled {number}\n"
    assert [result.report[key] for key in ("workload_outcome", "cleanup_outcome", "delivered")] == [
        "CANCELLED", "VERIFIED", False]
    assert not sbx_user.out.exists()


def test_nohup_is_honoured(sbx_user):
    job = sbx_user.start("--", "sh", "-c", "echo up; read line", wrapper=["nohup"], stdin=b"\n")
    job.wait_for("up").signal(signal.SIGHUP)
    job.wait().expect()


def test_a_short_lived_thread_can_start_us(sbx_user):
    started = []
    thread = threading.Thread(target=lambda: started.append(sbx_user.start(
        "--", "sh", "-c", "echo up; read line; echo end", stdin=b"\n").wait_for("up")))
    thread.start()
    thread.join()
    assert started[0].wait().expect().stdout == "up\nend\n"


def ignore_and_block_signals():
    for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGINT, signal.SIGALRM):
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


@pytest.mark.parametrize("options", [
    pytest.param({"preexec_fn": ignore_and_block_signals}, id="signals"),
    pytest.param({"preexec_fn": lambda: os.close(0)}, id="no input"),
    pytest.param({"preexec_fn": lambda: os.closerange(0, 3)}, id="no streams"),
    pytest.param({"umask": 0o077}, id="umask"),
    pytest.param({"env": {"HOME": None}}, id="no home"),
])
def test_the_callers_state_changes_nothing(sbx, options):
    script = ("(umask; cat; cat /in/a.txt; ls /proc/self/fd;"
              " sed -n '/^Sig[BI]/p' /proc/self/status) > seen.txt")
    sbx.write("a.txt", "input\n", mode=0o600)
    sbx.run("--in", "a.txt", "--export", "seen.txt", "--", "bash", "-c", script, **options).expect()
    assert (sbx.out / "seen.txt").read_text().split() == [
        "0022", "input", "0", "1", "2", "3", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


def test_without_a_home_the_state_goes_to_a_private_directory(sbx_user):
    # A /tmp of the test's own, since the name is the same for every run of this user.
    script = """
        exec 3< "$(command -v sbx-exec)"; mount -t tmpfs none /tmp; cd /tmp
        unset HOME SBX_STATE_DIR
        /proc/self/fd/3 -q -- true && stat -c %a sbx-exec-0 && ls sbx-exec-0/audit.jsonl
        mv sbx-exec-0 planted; ln -s planted sbx-exec-0; /proc/self/fd/3 -- echo ran
        """
    result = sbx_user.outside("unshare", "-Urm", "sh", "-c", script).expect(125)
    assert result.stdout == "700\nsbx-exec-0/audit.jsonl\n" and "SBX_STATE_DIR" in result.stderr


def test_a_reader_that_leaves_costs_nothing(sbx):
    result = sbx.outside("bash", "-o", "pipefail", "-c",
                         "sbx-exec --export a.txt -- sh -c 'seq 500000; echo x > a.txt' | head -1")
    assert result.expect().stdout == "1\n" and (sbx.out / "a.txt").exists()


@pytest.mark.parametrize("make_ends", [
    os.pipe, lambda: [end.detach() for end in socket.socketpair()]], ids=["pipe", "socket"])
def test_a_stalled_reader_delays_nothing_and_loses_nothing(sbx, make_ends):
    reading, writing = make_ends()
    job = sbx.start("--", "sh", "-c", "seq 500000; sleep 60", stdout=writing,
                    settings={"limits.wall": "3s"})
    os.close(writing)
    report = wait_until(job.read_report, "the report")
    assert (report["workload_outcome"], report["cleanup_outcome"]) == ("TIMEOUT", "VERIFIED")
    wait_until(lambda: sbx.run("status", "--json").json() == [], "the slot")
    with open(reading, "rb") as stream:
        assert stream.read() == b"".join(b"%d\n" % number for number in range(1, 500001))
    job.wait().expect(124)


def test_a_stalled_reader_does_not_hold_up_a_cancellation(sbx_user):
    reading, writing = os.pipe()
    job = sbx_user.start("--", "sh", "-c", "seq 500000; echo up >&2; sleep 60", stdout=writing)
    job.wait_for("up", "stderr").signal(signal.SIGTERM)
    job.wait().expect(-signal.SIGTERM)
    os.close(reading)
    os.close(writing)


def test_output_that_cannot_be_written_is_an_error(sbx_user):
    with open("/dev/full", "w") as full:
        result = sbx_user.run("--", "echo", "lost", stdout=full).expect(125)
    assert "No space left" in result.stderr and "No space left" in result.report["error"]


@pytest.mark.parametrize("feed", ["{} < list", "cat list | {}"])
def test_input_that_the_job_did_not_read_stays_unread(sbx, feed):
    sbx.write("list", "".join(f"{number}\n" for number in range(1, 3001)))
    loop = ("{ read a; sbx-exec -q -- true; read b; sbx-exec -q -- sh -c 'read c; echo $c';"
            " sbx-exec -q -- sh -c 'for n in $(seq 2000); do read d; done; echo $d';"
            " read e; echo $a $b $e; wc -l; }")
    assert sbx.outside("sh", "-c", feed.format(loop)).stdout == "3\n2003\n1 2 2004\n996\n"


def test_bytes_pass_through_unchanged(sbx):
    data = os.urandom(3 << 20) + b"\x1b[2J"
    assert sbx.run("--", "cat", stdin=data).expect().stdout_bytes == data


def test_a_socket_can_be_the_input(sbx_user):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"one\ntwo\n")
        assert sbx_user.run("--", "sh", "-c", "read a; echo $a", stdin=theirs).stdout == "one\n"
        assert theirs.recv(99) == b"two\n"


def on_terminal(sbx, *command, **options):
    master, terminal = pty.openpty()
    os.write(master, b"typed\n")
    sbx.run("--", *command, stdin=terminal, stdout=terminal, stderr=terminal, **options).expect()
    os.write(terminal, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(master, 65536)
    unread = os.read(terminal, 99)
    os.close(master)
    os.close(terminal)
    return shown, unread


def test_a_terminal_is_neither_relayed_nor_driven(sbx):
    script = r"cat; [ -t 1 ] && echo has-terminal; printf '\033[31mred\033]0;title\007\033[2J'"
    shown, unread = on_terminal(sbx, "sh", "-c", script + "; :")
    assert unread == b"typed\n" and b"has-terminal" not in shown
    assert b"\x1b[31mred\\x1b]0;title\\x07\\x1b[2J\x1b[0m\r\nsbx-exec: " in shown


def test_dev_tty_is_never_the_callers_terminal(sbx):
    def on_new_terminal(*command):
        code = "import pty, sys; pty.spawn(sys.argv[1:])"
        return ["/usr/bin/python3", "-c", code, *command]
    write = ["sh", "-c", "echo reached >/dev/tty"]
    assert "reached" in sbx.outside(*on_new_terminal(*write)).stdout
    shown = sbx.outside(*on_new_terminal("sbx-exec", "--", *write)).stdout
    assert "No such device or address" in shown and "reached" not in shown
    assert "reached" in sbx.run("--", *on_new_terminal(*write)).expect().stdout


def test_colour_needs_a_terminal_and_honours_no_color(sbx_user):
    assert b"sbx-exec: \x1b[32mok" in on_terminal(sbx_user, "true")[0]
    assert b"\x1b" not in on_terminal(sbx_user, "true", env={"NO_COLOR": "1"})[0]
    assert "\x1b" not in sbx_user.run("--", "true").stderr


def test_merged_streams_end_with_our_line(sbx_user):
    result = sbx_user.run("--", "printf", "half", stderr=subprocess.STDOUT).expect()
    assert result.stdout.startswith("half\nsbx-exec: ok")


def test_the_grace_outlasts_a_shell_that_dies_at_once(sbx_user):
    sbx_user.write("job.py", "import signal, time\n"
                   "signal.signal(15, lambda *_: (time.sleep(0.1), print('saved'), exit()))\n"
                   "print('up'); time.sleep(60)")
    job = sbx_user.start("--in", "job.py", "--", "sh", "-c", "python3 job.py; echo after")
    job.wait_for("up").signal(signal.SIGTERM)
    assert job.wait().expect(-signal.SIGTERM).stdout == "up\nsaved\n"


def test_a_job_that_enlarges_its_input_pipe_gets_all_of_it(sbx_user):
    job = sbx_user.start_python("import fcntl, sys, time;"
                                "fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 65536);"
                                "print('up'); time.sleep(0.5); print(sys.stdin.read())",
                                stdin=subprocess.PIPE, bufsize=0).wait_for("up")
    for word in (b"a", b"b", b"c"):
        job.process.stdin.write(word)
        time.sleep(0.05)
    job.process.stdin.close()
    assert job.wait().expect().stdout == "up\nabc\n"
