"""What the job sees, and what it cannot do to its supervisor."""
import os
import resource
import socket
import tempfile
from pathlib import Path

import pytest

from harness import wait_until

NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")


def init_of(job):
    """The host's pid for the sandbox's PID 1."""
    return int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()[0])


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {line.split(":")[0]: line.split()[1:] for line in lines}


def test_every_namespace_is_the_jobs_own(sbx):
    links = [f"/proc/self/ns/{name}" for name in NAMESPACES]
    inside = sbx.run("--", "readlink", *links).expect().stdout.split()
    assert len(inside) == len(NAMESPACES)
    assert not set(inside) & set(sbx.outside("readlink", *links).expect().stdout.split())


def test_the_jobs_user_namespace_owns_only_its_cgroup_namespace(sbx):
    owned = sbx.python("""
        import contextlib, fcntl
        NS_GET_USERNS = 0xB701  # refused for an owner above the caller's own
        for name in ("mnt", "pid", "net", "ipc", "uts", "cgroup"):
            with open(f"/proc/self/ns/{name}") as namespace, contextlib.suppress(PermissionError):
                fcntl.ioctl(namespace, NS_GET_USERNS)
                print(name)
        """)
    assert owned.expect().stdout == "cgroup\n"


@pytest.mark.parametrize("step", ["job.network", "job.identity", "job.filter"])
def test_a_job_killed_during_set_up_is_a_start_failure_that_names_memory(sbx_user, step):
    result = sbx_user.run("--", "true", fault=f"{step}:kill").expect(125)
    assert result.report["workload_outcome"] == "START_FAILURE"
    assert "limits.memory" in result.stderr


def test_the_root_holds_nothing_of_the_host_and_only_the_tmpfs_are_writable(sbx):
    seen = sbx.python("""
        import json, os
        mounts = {line.split()[4]: line.split()[5].split(",")
                  for line in open("/proc/self/mountinfo")}
        print(json.dumps([os.listdir("/"), sorted(os.listdir("/dev")), mounts, os.getcwd(),
                          os.uname().nodename, open("/proc/self/cgroup").read()]))
        """, "-p", "standard").expect().json()
    top, devices, mounts, directory, host_name, cgroups = seen
    assert not {"home", "root", "run", "var", "boot", "mnt", "opt"} & set(top)
    assert devices == ["fd", "full", "null", "random", "shm", "stderr", "stdin", "stdout",
                       "urandom", "zero"]
    writable = {path for path, flags in mounts.items() if "rw" in flags}
    assert writable == {"/out", "/scratch", "/tmp", "/dev/shm"}
    assert all({"nosuid", "nodev", "noexec"} <= set(mounts[path]) for path in writable)
    assert (directory, host_name) == ("/out", "sandbox")
    assert all(line.endswith(":/") for line in cgroups.splitlines())


@pytest.mark.guest
def test_terminals_are_the_jobs_own_and_bounded(sbx):
    code = """
        import contextlib, json, os
        before, pairs = os.listdir("/dev/pts"), []
        with contextlib.suppress(OSError):
            while len(pairs) < 8:
                pairs.append(os.openpty())
        os.write(pairs[0][0], b"typed\\n")
        print(json.dumps([before == ["ptmx"], len(pairs), os.read(pairs[0][1], 9).decode()]))
        """
    few = sbx.python(code, settings={"limits.terminals": 3})
    assert few.expect().json() == [True, 3, "typed\n"]
    assert sbx.python(code).expect().json() == [True, 8, "typed\n"]


def test_read_only_is_recursive(sbx_user):
    shown = sbx_user.mkdir("shown/below").parent
    write = f"echo x > {shown}/below/f"
    script = (f"mount -t tmpfs none {shown}/below && {write} && SBX_TEST_WEAKEN=landlock "
              f"sbx-exec-hooked --ro {shown} -- sh -c 'cat {shown}/below/f; {write}'")
    result = sbx_user.outside("unshare", "-Urm", "sh", "-c", script)
    assert result.stdout == "x\n" and "Read-only file system" in result.stderr


@pytest.mark.parametrize("view, readable", [
    ("processes", []), ("machine", ["cpuinfo", "loadavg", "meminfo", "stat", "uptime"])])
def test_proc_shows_nothing_of_the_host_or_of_init(sbx, view, readable):
    code = """
        import json, os
        found = []
        for name in os.listdir("/proc"):
            path = "/proc/" + name
            try:
                if not name.isdigit() and not os.path.islink(path):
                    found += [name] * bool(os.listdir(path) if os.path.isdir(path)
                                           else open(path, "rb"))
            except OSError:
                pass
        print(json.dumps([sorted(found), os.path.exists("/proc/1/cmdline")]))
        """
    assert "cmdline" in sbx.python_outside(code).json()[0]
    assert sbx.python(code, settings={"filesystem.proc": view}).json() == [readable, False]


def test_the_machine_is_the_size_of_the_limits(sbx_user):
    result = sbx_user.run("--", "node", "-p",
                          "[os.cpus().length, os.totalmem() / 2**20].join()",
                          settings={"limits.cpus": 1, "limits.memory": "300MiB"})
    assert result.expect().stdout == "1,300\n"


def test_init_is_confined_and_keeps_nothing_of_the_caller(sbx_root):
    leaked = os.open(sbx_root.write("leaked", ""), os.O_RDONLY)
    job = sbx_root.start("--", "sh", "-c", "echo up; sleep 60", env={"SECRET": "canary"},
                         pass_fds=[leaked]).wait_for("up")
    os.close(leaked)
    init = init_of(job)
    status = status_of(init)
    assert {status[name][0] for name in ("CapEff", "CapPrm", "CapBnd", "SigCgt")} == {"0" * 16}
    assert (status["Seccomp"], status["NoNewPrivs"], status["Groups"]) == (["2"], ["1"], [])
    assert int(status["Uid"][0]) >= 40000
    assert os.readlink(f"/proc/{init}/ns/net") != os.readlink("/proc/self/ns/net")
    assert b"canary" in Path(f"/proc/{job.pid}/environ").read_bytes()
    assert b"canary" not in Path(f"/proc/{init}/environ").read_bytes()
    held = [os.readlink(path) for path in Path(f"/proc/{init}/fd").iterdir()]
    assert not [target for target in held if str(sbx_root.base) in target]


def test_concurrent_jobs_of_root_share_no_host_uid(sbx_root):
    jobs = [sbx_root.start("--", "sh", "-c", "echo up; sleep 60", extra_groups=[4],
                           env={"SBX_STATE_DIR": sbx_root.base / f"state{number}"})
            for number in range(3)]
    uids = {status_of(init_of(job.wait_for("up")))["Uid"][0] for job in jobs}
    assert len(uids) == 3 and "0" not in uids
    for job in jobs:
        job.end()
    reported = [job.read_report()["enforcement"] for job in jobs]
    assert {str(each["host_uid"]) for each in reported} == uids
    assert all(each["supplementary_groups"] == [] for each in reported)


def test_groups_that_cannot_be_dropped_are_reported(sbx_root, sbx_user):
    report = sbx_user.run("--", "true", extra_groups=[777]).expect().report
    assert report["enforcement"]["supplementary_groups"] == [777]


@pytest.mark.parametrize("weaken", [None, "landlock"])
def test_signals_from_the_job_leave_its_supervisor_at_work(sbx_user, weaken):
    result = sbx_user.python("""
        import contextlib, os, time
        for number in range(1, 65):
            with contextlib.suppress(OSError):
                os.kill(1, number)
        print("sent")
        time.sleep(60)
        """, settings={"limits.wall": "3s"}, weaken=weaken).expect(124)
    # Only init knows the signal: the launcher's own later deadline would leave it null.
    assert (result.stdout, result.report["signal"]) == ("sent\n", 9)


def test_a_background_child_is_dead_before_we_return(sbx):
    job = sbx.start("--", "sh", "-c", "setsid sleep 600 & echo up; read line", stdin=b"\n")
    init = init_of(job.wait_for("up"))

    def descendants(pid):
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [each for child in children for each in (child, *descendants(child))]
    tree = wait_until(lambda: len(found := descendants(init)) == 2 and found)
    job.wait().expect()
    assert not [pid for pid in (init, *tree) if Path(f"/proc/{pid}").exists()]


def test_scratch_executes_only_when_the_profile_says_so(sbx):
    def run_a_copy(**settings):
        return sbx.run("--", "sh", "-c", "cp /usr/bin/true /tmp/t && /tmp/t", settings=settings)
    run_a_copy().expect()
    run_a_copy(**{"filesystem.executable": False}).expect(126)


def test_landlock_admits_only_the_listed_programs(sbx):
    def uname(allowed, **options):
        return sbx.run("--", "sh", "-c", "uname; :", settings={"process.exec": allowed}, **options)
    assert "Permission denied" in uname("command").stderr
    assert uname("command", weaken="landlock").stdout == "Linux\n"
    assert uname(["/usr/bin/uname"]).stdout == "Linux\n"


def test_landlock_keeps_the_job_from_a_socket_inside_a_bind(sbx_user):
    # Not below /tmp, where a bind inherits the job's rights to its own sockets.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as shown, \
            socket.socket(socket.AF_UNIX) as listener:
        path = f"{shown}/mock.sock"
        listener.bind(path)
        listener.listen()
        os.chmod(shown, 0o755)
        os.chmod(path, 0o777)
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        sbx_user.python(code, "--ro", shown, weaken="landlock").expect()
        result = sbx_user.python(code, "--ro", shown)
    assert (result.code != 0) == (result.report["enforcement"]["landlock_abi"] >= 9)


def test_files_move_between_directories(sbx):
    sbx.python("import os; os.makedirs('/tmp/a/b'); open('/tmp/a/f', 'w');"
               "os.rename('/tmp/a/f', '/tmp/a/b/f'); os.link('/tmp/a/b/f', '/tmp/g')").expect()


def test_what_the_launcher_plants_costs_the_job_no_inodes(sbx_user):
    for number in range(30):
        sbx_user.write(f"data/{'long-' * 30}/{number}.csv", "a\n")
    result = sbx_user.python("""
        import os
        for path in ("/out", "/tmp"):
            space = os.statvfs(path)
            print(space.f_ffree, space.f_bfree * space.f_bsize)
        """, "--in", "data", "--ro", "data", settings={
            "limits.out_inodes": 5, "limits.out": "1MiB",
            "limits.scratch_inodes": 7, "limits.scratch": "2MiB"})
    assert result.expect().stdout == f"5 {1 << 20}\n7 {2 << 20}\n"


def test_the_core_limit_stays_at_one(sbx):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    code = ("import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
            "print(resource.getrlimit(resource.RLIMIT_CORE))")
    assert sbx.python(code, preexec_fn=allow_cores).stdout == "(1, 1)\n"
    assert sbx.python(code, weaken="seccomp").stdout == "(0, 0)\n"
