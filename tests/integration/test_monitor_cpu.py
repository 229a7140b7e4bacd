"""Without a cgroup, the CPU time of children counts though nobody waits for them."""
import textwrap

import pytest

MONITOR = {"limits.enforcement": "monitor"}
PRELUDE = """
import ctypes, os, signal, subprocess, sys, threading, time
libc = ctypes.CDLL(None)
BURN = 0.0015
def ignore():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
def no_zombies():
    action = (ctypes.c_int * 64)()
    action[34] = 2  # sa_flags = SA_NOCLDWAIT
    libc.sigaction(signal.SIGCHLD, action, None)
def child(work, end=lambda: os._exit(0)):
    if (pid := os.fork()) == 0:
        work()
        os.write(1, b"%f\\n" % time.process_time())
        end()
    try: os.waitpid(pid, 0)
    except ChildProcessError: pass
def burn():
    while time.process_time() < BURN:
        pass
def tracer():
    return open("/proc/self/status").read().split("TracerPid:")[1].split()[0]
"""
NEGLECT = {
    "SIGCHLD ignored": "ignore(); step = lambda: child(burn)",
    "SA_NOCLDWAIT": "no_zombies(); step = lambda: child(burn)",
    "killed": "no_zombies(); step = lambda: child(burn, lambda: os.kill(os.getpid(), 9))",
    "not dumpable": "libc.prctl(4, 0); no_zombies(); step = lambda: child(burn)",
    "below a child that is waited for":
        "step = lambda: child(lambda: (no_zombies(), child(burn), child(burn)))",
    "above a child that is waited for": """
        ignore()
        step = lambda: child(lambda: (signal.signal(signal.SIGCHLD, signal.SIG_DFL), child(burn)))
        """,
}


@pytest.mark.parametrize("how", NEGLECT)
def test_short_lived_children_cannot_pass_the_limit(sbx, how):
    code = PRELUDE + textwrap.dedent(NEGLECT[how]) + """
BURN = 0.005
for _ in range(100):  # these make the samples rare
    os.posix_spawnp("sleep", ["sleep", "60"], os.environ)
thread = threading.Thread(target=lambda: [step() for _ in range(STEPS)])
thread.start(); thread.join()
"""
    settings = MONITOR | {"limits.cpu_time": "1s"}
    sbx.python(code.replace("STEPS", "10"), settings=settings).expect()
    stopped = sbx.python(code.replace("STEPS", "600"), settings=settings).expect(123)
    assert stopped.report["limit"] == "cpu_time"
    assert 0.2 < sum(map(float, stopped.stdout.split())) < 1.5


@pytest.mark.parametrize("neglect", ["ignore", "no_zombies"])
def test_under_a_far_limit_little_is_lost_and_nothing_invented(sbx_user, neglect):
    result = sbx_user.python(PRELUDE + f"""
{neglect}()
for _ in range(700):
    child(burn)
print(time.process_time())
""", settings=MONITOR).expect()
    used = sum(map(float, result.stdout.split()))  # less what each child needs to exit
    assert used - 0.5 < result.report["usage"]["cpu_ms"] / 1000 < 2 * used


def test_a_job_that_waits_for_its_children_is_not_traced(sbx_user):
    code = "for _ in range(400): child(burn)\nprint(tracer())"
    for prefix, expected in (("", "0"), ("ignore()\n", "1")):
        result = sbx_user.python(PRELUDE + prefix + code, settings=MONITOR).expect()
        assert result.stdout.split()[-1] == expected


@pytest.mark.guest
def test_a_traced_job_gives_the_same_answers(sbx):
    code = PRELUDE + textwrap.dedent("""
        ignore()
        while sys.argv[1:] and tracer() == "0":
            os.fork() or os._exit(0)
            time.sleep(0.005)
        os.fork() or os._exit(3)
        try: os.wait()
        except ChildProcessError: print("no zombie")
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)

        sleeper = subprocess.Popen(["sleep", "60"])
        for number, flag in ((signal.SIGSTOP, os.WUNTRACED), (signal.SIGCONT, os.WCONTINUED),
                             (signal.SIGKILL, 0)):
            os.kill(sleeper.pid, number)
            print(os.waitpid(sleeper.pid, flag)[1])
        for script in ("exit 7", "kill -SEGV $$", "kill -TRAP $$", "seq 9999 | sort -r | head -1",
                       "trap 'echo caught' USR1; kill -USR1 $$"):
            done = subprocess.run(["sh", "-c", "ulimit -c 0; " + script], capture_output=True)
            print(done.returncode, done.stdout)

        import multiprocessing
        with multiprocessing.Pool(3) as pool:
            print(sum(pool.map(abs, range(-500, 0))), flush=True)
        threading.Thread(target=os.execlp, args=["sh", "sh", "-c", "exit 9"]).start()
        time.sleep(60)
        """)
    inside = sbx.run("--", "python3", "-c", code, "traced", settings=MONITOR).expect(9)
    assert inside.stdout == sbx.outside("python3", "-c", code).expect(9).stdout
