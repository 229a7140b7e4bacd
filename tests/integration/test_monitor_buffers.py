"""Without a cgroup, what pipes and sockets hold counts as memory, and what they could does not."""
import errno
import os
import textwrap

import pytest

MONITOR = {"limits.enforcement": "monitor", "limits.memory": "64MiB"}
PRELUDE = """
import array, contextlib, ctypes, fcntl, os, socket, sys, threading, time
from socket import AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM, SOL_SOCKET, SO_SNDBUF
MIB = 1 << 20
libc = ctypes.CDLL(None, use_errno=True)
kept = []
def fill(descriptor, piece=16384):
    os.set_blocking(descriptor, False)
    total = 0
    with contextlib.suppress(BlockingIOError):
        while True:
            total += os.write(descriptor, bytes(piece))
    return total
def pair(kind=SOCK_STREAM, size=0):
    ends = socket.socketpair(AF_UNIX, kind)
    if size:
        ends[0].setsockopt(SOL_SOCKET, SO_SNDBUF, size)
    return [end.detach() for end in ends]
def pipe(size=0, flags=0):
    ends = os.pipe2(flags)[::-1]
    if size:
        with contextlib.suppress(PermissionError):  # the user's quota
            fcntl.fcntl(ends[0], fcntl.F_SETPIPE_SZ, size)
    return ends
def closing(descriptor, result):
    os.close(descriptor)
    return result
def send_away(descriptor, carrier):
    socket.send_fds(carrier, [b"x"], [descriptor])
    os.close(descriptor)
"""
# Each process takes what its descriptors allow, and then leaves the rest to a child.
HOARD = """
held = 0
while held < SIZE:
    for _ in range(150):
        held += step() if held < SIZE else 0
    if held < SIZE:
        if os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        for each in kept:
            each.detach()
        kept.clear()
        os.closerange(3, 1024)
time.sleep(HOLD)
"""
# Bodies of step(), which returns the bytes that it has added.
STEPS = {
    "open sockets": "return fill(pair()[0])",
    "enlarged sockets": "return fill(pair(size=4 * MIB)[0])",
    **{f"closed senders, {kind}, size {size}":
       f"end = pair({kind}, {size})[0]; return closing(end, fill(end))"
       for kind in ("SOCK_STREAM", "SOCK_DGRAM", "SOCK_SEQPACKET") for size in (0, 1 << 20)},
    "empty packets": """
        end = socket.socket(fileno=pair(SOCK_SEQPACKET, MIB)[0])
        count = 0
        with end, contextlib.suppress(BlockingIOError):
            while True:
                count += 1 + end.send(b"", socket.MSG_DONTWAIT)
        return 512 * count
        """,
    "enlarged clients that nobody accepts": """
        if not kept:
            kept.append(socket.socket(AF_UNIX)); kept[0].bind(""); kept[0].listen(200)
        with socket.socket(AF_UNIX) as client:
            client.setsockopt(SOL_SOCKET, SO_SNDBUF, MIB)
            client.connect(kept[0].getsockname())
            return fill(client.fileno())
        """,
    "pipes": "return fill(pipe()[0])",
    "enlarged pipes": "return fill(pipe(MIB)[0])",
    "pipes without a reader": "end, other = pipe(MIB); return closing(other, fill(end))",
    "FIFOs": """
        os.mkfifo("/tmp/f"); end = os.open("/tmp/f", os.O_RDWR); os.unlink("/tmp/f")
        return fill(end)
        """,
    "pipes, when not dumpable": "libc.prctl(4, 0); return fill(pipe(MIB)[0])",
    "packets of one byte": "return 4096 * fill(pipe(MIB, os.O_DIRECT)[0], 1)",
    "pages spliced from a deleted file": """
        end = pipe(MIB)[0]
        pages = fcntl.fcntl(end, fcntl.F_GETPIPE_SZ) // 4096
        with open("/tmp/f", "w+b", 0) as file:
            os.unlink("/tmp/f"); file.write(bytes(4096 * pages))
            for page in range(pages):
                os.splice(file.fileno(), end, 1, 4096 * page)
        return 4096 * pages
        """,
    "pages sent from a deleted file": """
        end = pair()[0]
        with open("/tmp/f", "w+b", 0) as file:
            os.unlink("/tmp/f"); file.write(bytes(8192 * 128))
            for page in range(128):
                os.sendfile(end, file.fileno(), 8192 * page + 4095, 2)
        return 8192 * 128
        """,
    "pipes in flight": """
        kept or kept.extend(socket.socketpair())
        end, other = pipe(MIB)
        size = closing(end, fill(end))
        send_away(other, kept[0])
        return size
        """,
    "pipes in sockets in flight": """
        kept or kept.extend(socket.socketpair())
        end, other = pipe(MIB)
        size = closing(end, fill(end))
        sender, receiver = socket.socketpair()
        send_away(other, sender); send_away(receiver.detach(), kept[0])
        return size
        """,
}


@pytest.fixture(params=["root", "user"] if os.geteuid() == 0 else ["user"])
def sbx(request, make_caller):
    """Quotas of pipe pages and descriptors in flight are per user, so share none if possible."""
    if os.geteuid() != 0:
        return make_caller()
    return make_caller(0 if request.param == "root" else 60000 + os.getpid() % 1000)


def monitored(sbx, code, **settings):
    return sbx.python(PRELUDE + textwrap.dedent(code), settings=MONITOR | settings)


@pytest.mark.parametrize("how", STEPS)
def test_buffers_count_however_they_are_held(sbx, how):
    step = "def step():\n" + textwrap.indent(textwrap.dedent(STEPS[how]), "    ")

    def hoard(mebibytes, hold):
        return monitored(sbx, f"SIZE, HOLD = {mebibytes} * MIB, {hold}\n{step}\n{HOARD}")
    hoard(8, 0.1).expect()
    assert hoard(100, 10).expect(123).report["limit"] == "memory"


HARMLESS = {
    "hundreds of pipes and sockets": """
        for _ in range(2):
            for make in (pipe, pair, lambda: pair(SOCK_DGRAM), lambda: pair(SOCK_SEQPACKET)):
                for _ in range(110):
                    os.write(make()[0], bytes(100))
            if os.fork():
                os.wait()
                break
            os.closerange(3, 1024)
        """,
    "enlarged sockets": """
        ends = [socket.socket(fileno=pair(size=MIB)[0]) for _ in range(300)]
        print({end.getsockopt(SOL_SOCKET, SO_SNDBUF) for end in ends}, fill(ends[0].fileno()))
        """,
    "enlarged pipes": """
        ends = [pipe(MIB)[0] for _ in range(12)]
        x = b"x" * (45 * MIB)
        print({fcntl.fcntl(end, fcntl.F_GETPIPE_SZ) for end in ends}, fill(ends[0]))
        """,
    "closed senders": """
        for _ in range(400):
            end = pair()[0]
            closing(end, os.write(end, b"done"))
        """,
    "clients that wait": """
        server = socket.socket(AF_UNIX); server.bind(""); server.listen(500)
        for _ in range(500):
            kept.append(socket.socket(AF_UNIX))
            kept[-1].connect(server.getsockname()); kept[-1].send(b"hello")
        """,
    "descriptors in flight": """
        sender, receiver = socket.socketpair()
        for _ in range(100):
            send_away(pipe()[1], sender)
        time.sleep(0.1)
        print(sum(len(socket.recv_fds(receiver, 1, 1)[1]) for _ in range(100)))
        """,
    "splice and sendfile": """
        file = os.open(sys.executable, os.O_RDONLY)
        (a, b), (c, d), (e, f) = pipe(), pipe(), pair()
        print(os.splice(file, a, 5000), libc.tee(b, c, 5000, 0), os.read(d, 4))
        print(os.splice(b, os.open("/dev/null", os.O_WRONLY), 5000))
        print(os.sendfile(e, file, None, 100), os.sendfile(e, file, 0, 100), os.read(f, 200))
        """,
    "splice beside a thread": """
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        file, (a, b) = os.open(sys.executable, os.O_RDONLY), pipe()
        print(os.splice(file, a, 4), os.sendfile(a, file, None, 4), os.read(b, 8))
        """,
    "calls that fail": """
        size, end = ctypes.byref(ctypes.c_int(4096)), pair()[0]
        for call in [(999, size, 4), (pipe()[0], size, 4), (end, None, 4), (end, size, 3)]:
            print(libc.setsockopt(call[0], SOL_SOCKET, SO_SNDBUF, *call[1:]), ctypes.get_errno())
        print(libc.splice(999, None, end, None, 1, 0), ctypes.get_errno())
        """,
    "a thread of a process that is not dumpable": """
        libc.prctl(4, 0)
        thread = threading.Thread(target=lambda: print(fill(pair(size=8192)[0], 100)))
        thread.start(); thread.join()
        kept = [pipe() for _ in range(450)]
        """,
}


@pytest.mark.parametrize("what", HARMLESS)
def test_buffers_that_hold_little_change_nothing(sbx, what):
    code = PRELUDE + textwrap.dedent(HARMLESS[what]) + "time.sleep(0.2)"
    inside = sbx.python(code, settings=MONITOR).expect()
    assert inside.stdout == sbx.python_outside(code).expect().stdout
    assert inside.report["denials"] == [] and inside.report["limits_hit"] == []


@pytest.mark.guest
def test_what_cannot_be_counted_is_refused(sbx_user):
    code = """
        def error_of(result):
            print(ctypes.get_errno() if result < 0 else 0)
        (a, b), (c, d) = pipe(), pair()
        os.write(a, b"x"); os.write(c, b"x")
        error_of(libc.splice(b, None, c, None, 1, 0))
        error_of(libc.splice(d, None, a, None, 1, 0))
        threading.Thread(target=time.sleep, args=[60], daemon=True).start()
        error_of(libc.close_range(900, 900, 2))
        # CLONE_THREAD, CLONE_FILES and CLONE_UNTRACED. With CLONE_SIGHAND alone, none is valid.
        clone = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(b"clone")
        for flag in (0x10000, 0x400, 0x800000):
            error_of(libc.syscall(clone, flag | 0x800, 0, 0, 0, 0))
        """

    def errors(result):
        return [int(line) for line in result.expect().stdout.split()]
    invalid = [errno.EINVAL] * 3
    assert errors(sbx_user.python_outside(PRELUDE + textwrap.dedent(code))) == [0] * 3 + invalid
    assert errors(monitored(sbx_user, code)) == invalid[:2] + [errno.ENOSYS] + [errno.EPERM] * 3
    assert errors(monitored(sbx_user, code, **{"seccomp.allow": ["splice"]}))[:2] == [0] * 2


def test_a_metered_call_that_the_profile_denies_stays_denied(sbx_user):
    code = "pair(size=4096)"
    monitored(sbx_user, code).expect()
    denied = monitored(sbx_user, code, **{"seccomp.deny": ["setsockopt"]}).expect(1)
    assert denied.report["denials"] == [{"syscall": "setsockopt", "detail": "", "count": 1}]
