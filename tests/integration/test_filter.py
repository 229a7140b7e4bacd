"""The compiled filter, asked of the real kernel and held against its policy."""
import errno
import json
import platform
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import REPO

# Every call below is harmless in the job's own namespaces, also with the filter off.
CALLER = """
import ctypes, json, os, sys
libc = ctypes.CDLL(None, use_errno=True)
scmp = ctypes.CDLL("libseccomp.so.2")
def call(name, *arguments):
    number = name if isinstance(name, int) else scmp.seccomp_syscall_resolve_name(name.encode())
    if number < 0:
        return None
    padded = [ctypes.c_ulong(each) for each in (*arguments, 0, 0, 0, 0, 0, 0)[:6]]
    result = libc.syscall(ctypes.c_long(number), *padded)
    return ctypes.get_errno() if result < 0 else 0
print(json.dumps([call(*each) for each in json.loads(sys.argv[1])]))
"""
HIGH = 1 << 32  # the kernel ignores these bits of an int
BAD = 1  # as a pointer or a set of flags, it makes an allowed call fail by itself


def errors_of(sbx, calls, **options):
    result = sbx.run("--", "python3", "-c", CALLER, json.dumps(calls), **options).expect()
    return result.json(), result.report["denials"]


def test_the_filter_answers_as_its_policy_says(sbx_user):
    policy = sbx_user.run("profile", "seccomp", "--json").json()
    for action, expected in (("deny", errno.EPERM), ("absent", errno.ENOSYS), ("ignore", 0)):
        errors, denials = errors_of(sbx_user, [[name, 2**31 - 1, BAD] for name in policy[action]])
        assert set(errors) - {None} == {expected}, dict(zip(policy[action], errors))
        assert len(denials) == (32 if action == "deny" else 0)
    assert {"mount", "unshare", "setns", "ptrace", "keyctl", "bpf", "perf_event_open",
            "userfaultfd", "process_vm_readv"} <= set(policy["deny"])
    assert {"clone3", "io_uring_setup"} <= set(policy["absent"])


# The call that a guard refuses, and its nearest neighbour that must still reach the kernel.
GUARDS = {
    "TIOCSTI": (["ioctl", 0, 0x5412], ["ioctl", 0, 0x5413]),
    "TIOCSETD": (["ioctl", 0, 0x5423], ["ioctl", 0, 0x5424]),
    "TIOCSTI with high bits": (["ioctl", 0, HIGH | 0x5412], ["ioctl", 0, HIGH | 0x5413]),
    "TIOCLINUX": (["ioctl", 0, 0x541C], ["ioctl", 0, 0x541D]),
    "socket": (["socket", 2, 1], ["socket", 1, 1]),
    "socketpair": (["socketpair", 2, 1, 0, BAD], ["socketpair", 1, 1, 0, BAD]),
    # CLONE_SIGHAND without CLONE_VM is invalid, so nothing is cloned either way.
    "clone of a user namespace": (["clone", 0x10000800], ["clone", 0x800]),
    "clone of a network namespace": (["clone", 0x40000800], ["clone", 0x800]),
    "a listener": (["seccomp", 1, 8, BAD], ["seccomp", 1, 0, BAD]),
    "prlimit": (["prlimit64", 1, 7], ["prlimit64", 3, 7]),
    "prlimit with high bits": (["prlimit64", HIGH | 1, 7], ["prlimit64", HIGH | 3, 7]),
    "priority": (["setpriority", 0, 1, 19], ["setpriority", 0, 3, 19]),
    "priority of the group": (["setpriority", 1, HIGH | 1, 19], ["setpriority", 1, 0, 19]),
    "priority of the user": (["setpriority", HIGH | 2, 0, 19], ["setpriority", HIGH, 0, 19]),
    "I/O priority": (["ioprio_set", 1, 1], ["ioprio_set", 1, 3]),
    "I/O priority of the user": (["ioprio_set", 3, 0], ["ioprio_set", 2, 0]),
    "scheduler": (["sched_setscheduler", 1, 5, BAD], ["sched_setscheduler", 3, 5, BAD]),
    "scheduler's attributes": (["sched_setattr", 1, BAD], ["sched_setattr", 0, BAD]),
    "scheduler's parameters": (["sched_setparam", 1, BAD], ["sched_setparam", 0, BAD]),
}


@pytest.mark.parametrize("enforcement", ["auto", "monitor"])
def test_each_guard_refuses_its_case_and_only_that(sbx, enforcement):
    settings = {"limits.enforcement": enforcement}
    refused, neighbours = zip(*GUARDS.values())
    errors, denials = errors_of(sbx, refused, settings=settings)
    assert dict(zip(GUARDS, errors)) == dict.fromkeys(GUARDS, errno.EPERM)
    assert sum(denial["count"] for denial in denials) == len(GUARDS)
    errors, denials = errors_of(sbx, neighbours, settings=settings)
    assert denials == [] and not {errno.EPERM, errno.ENOSYS} & set(errors), errors


def test_without_the_filter_those_calls_reach_the_kernel(sbx_user):
    errors, _ = errors_of(sbx_user, [refused for refused, _ in GUARDS.values()], weaken="seccomp")
    assert [name for name, error in zip(GUARDS, errors) if error == errno.EPERM] == []


def test_unknown_calls_and_other_abis_get_enosys(sbx_user):
    x32_getpid = 0x40000000 | 39
    assert errors_of(sbx_user, [[999], [x32_getpid]]) == ([errno.ENOSYS] * 2, [])
    if platform.machine() == "x86_64":
        i386_getpid = """
            import ctypes, mmap
            page = mmap.mmap(-1, 4096, prot=7)
            page.write(bytes.fromhex("b814000000" "cd80" "c3"))
            address = ctypes.addressof(ctypes.c_char.from_buffer(page))
            print(ctypes.CFUNCTYPE(ctypes.c_int)(address)())
            """
        control = sbx_user.python(i386_getpid, weaken="seccomp").stdout
        # A kernel without the 32-bit ABI kills the process, with the filter or without.
        assert sbx_user.python(i386_getpid).stdout == (control and f"-{errno.ENOSYS}\n")
        assert not control.startswith("-")


def test_a_profile_can_deny_and_allow(sbx_user):
    calls = [["getppid"], ["personality", 2**32 - 1]]
    assert errors_of(sbx_user, calls)[0] == [0, errno.EPERM]
    changed = {"seccomp.deny": ["getppid"], "seccomp.allow": ["personality"]}
    assert errors_of(sbx_user, calls, settings=changed) == (
        [errno.EPERM, 0], [{"syscall": "getppid", "detail": "", "count": 1}])
    refused, _ = zip(*GUARDS.values())
    assert set(errors_of(sbx_user, refused, settings=changed)[0]) == {errno.EPERM}


@pytest.mark.parametrize("name, says", [
    *((name, "boundary") for name in ("mount", "unshare", "ptrace", "socket", "clone3", "ioctl",
                                      "io_uring_setup", "sched_setaffinity", "bpf")),
    ("ioctl", "TIOCSETD"), ("uselib", "not known to be safe"), ("personalty", "`personality`")])
def test_calls_that_break_the_boundary_cannot_be_allowed(sbx_user, name, says):
    result = sbx_user.run("--", "true", settings={"seccomp.allow": [name]}).expect(125)
    assert says in result.stderr


def test_a_job_starts_whichever_other_calls_are_denied(sbx_user):
    needed = {"recvmsg", "sendmsg", "prlimit64"}
    for name in needed:
        refused = sbx_user.run("--", "true", settings={"seccomp.deny": [name]})
        assert name in refused.expect(125).stderr
    policy = tomllib.loads((REPO / "seccomp/job.toml").read_text())
    allowed = {name for group in policy["group"] if group["action"] == "allow"
               for name in group["calls"]}
    denied = sorted(allowed - needed - {"execve"})
    report = sbx_user.run("--", "true", settings={"seccomp.deny": denied}).report
    assert report["workload_outcome"] == "NONZERO_EXIT" and report["denials"]


def test_a_flood_of_denials_is_counted_in_constant_memory(sbx_user):
    job = sbx_user.start_python("""
        import os, socket, sys
        def flood(count):
            for _ in range(count):
                try: socket.socket()
                except PermissionError: continue
                sys.exit("a denied call went through")
            print("flooded", count)
            os.read(0, 1)
        flood(100); flood(20000)
        """, stdin=subprocess.PIPE)

    def resident():
        return int(re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())[0])
    job.wait_for("flooded 100")
    before = resident()
    job.process.stdin.write(b"x")
    job.process.stdin.flush()
    job.wait_for("flooded 20000")
    assert resident() - before < 64
    job.process.stdin.close()
    assert job.wait().expect().report["denials"] == [
        {"syscall": "socket", "detail": "AF_INET", "count": 20100}]
