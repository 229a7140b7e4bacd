"""Everyday jobs run unchanged: they deliver what they write outside, and get no warning."""
import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

JOBS = Path(__file__).with_name("jobs")
NODE = shutil.which("node")


def copy_jobs(sbx):
    for path in JOBS.iterdir():
        if path.is_file():
            sbx.copy(path)


def run_quietly(sbx, *arguments, **options):
    result = sbx.run("-q", *arguments, **options).expect(0)
    assert "sbx-exec:" not in result.stderr
    return result


def written_outside(sbx, interpreter, job, output="summary.csv"):
    """Runs the job in a directory of its own that stands in for /in and /out."""
    for name in (job, "sales.csv", "sales_helpers.py"):
        text = (JOBS / name).read_text().replace("/in/", "").replace("/out/", "")
        sbx.write(f"control/{name}", text.replace("/tmp/", "tmp-").replace("/dev/stderr", "log"))
    sbx.outside(interpreter, job, cwd="control").expect(0)
    return (sbx.work / "control" / output).read_bytes()


@pytest.mark.parametrize("job", [
    "asyncio_tasks.py", "csv_summary.py", "executors.py", "mp_pool.py", "non_ascii.py",
    "pandas_groupby.py", "sibling_import.py", "spreadsheet.py", "sqlite_db.py", "system_tables.py",
    "temp_files.py"])
def test_python_job(sbx, job):
    copy_jobs(sbx)
    run_quietly(sbx, "-p", "csv", "--", "python", job)
    assert (sbx.out / "summary.csv").read_bytes() == written_outside(sbx, "python3", job)


@pytest.mark.parametrize("job", ["gcc.sh", "pipeline.sh"])
def test_shell_job(sbx, job):
    copy_jobs(sbx)
    run_quietly(sbx, "--in", "sales.csv", "--export", "summary.csv", "--", "bash", job)
    assert (sbx.out / "summary.csv").read_bytes() == written_outside(sbx, "bash", job)


@pytest.mark.parametrize("job", ["node_fs.js", "node_workers.js"])
def test_node_job(sbx, job):
    copy_jobs(sbx)
    run_quietly(sbx, "-p", "standard", "--in", "sales.csv", "--", NODE, job)
    report = "results/report.json"
    assert (sbx.out / report).read_bytes() == written_outside(sbx, NODE, job, report)


def test_matplotlib(sbx):
    copy_jobs(sbx)
    run_quietly(sbx, "-p", "data", "--in", "sales.csv", "--", "python", "matplotlib_png.py")
    assert (sbx.out / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_user_and_home(sbx):
    copy_jobs(sbx)
    run_quietly(sbx, "-p", "csv", "--", "python", "user_home.py")
    seen = dict(line.split(",") for line in (sbx.out / "summary.csv").read_text().splitlines())
    assert [seen[key] for key in ("user", "home", "host", "cpus")] == [
        "job", "/scratch", "sandbox", "1"]


@pytest.mark.parametrize("how", ["--symlinks", "--copies"])
def test_venv(sbx, how):
    copy_jobs(sbx)
    sbx.outside("python3", "-m", "venv", "--without-pip", how, ".venv").expect(0)
    run_quietly(sbx, "-p", "csv", "--", ".venv/bin/python", "in_venv.py")
    assert (sbx.out / "summary.csv").read_text() == f"prefix\n{sbx.work}/.venv\n"


@pytest.mark.parametrize("cpus", [1, 2])
def test_every_cpu_count_is_the_limit(sbx_user, cpus):
    seen = sbx_user.python("""
        import json, os
        print(json.dumps([os.cpu_count(), len(os.sched_getaffinity(0)),
                          os.sysconf("SC_NPROCESSORS_CONF"), int(os.environ["OMP_NUM_THREADS"])]))
        """, settings={"limits.cpus": cpus}).expect(0).json()
    assert seen == [min(cpus, len(os.sched_getaffinity(0)))] * 4


def test_file_tools(sbx):
    result = run_quietly(sbx, "--", "bash", "-ec", """
        echo a > /tmp/a; test -r /tmp/a; cp -a /tmp/a b; mv b /scratch/c; ln /scratch/c /scratch/d
        tar -C /scratch -cz c | tar -xz; ls; cat <(echo e) > /dev/stdout; id -un; id -gn
        getent passwd root nobody | cut -d: -f1""")
    assert result.stdout.split() == ["c", "e", "job", "job", "root", "nobody"]


def test_java_brings_its_settings_where_it_may_run(sbx_user):
    def settings(profile):
        listing = sbx_user.run("-p", profile, "--", "ls", "/etc").expect(0).stdout
        return {name for name in listing.split() if name.startswith("java")}

    assert settings("default") == {path.name for path in Path("/etc").glob("java-*-openjdk")
                                   if any(Path("/usr/lib/jvm").glob(path.name + "*"))}
    assert settings("standard") == set()


def test_probes_get_an_errno_and_no_warning(sbx):
    result = run_quietly(sbx, "-p", "standard", "--", "python3", "-c", """if 1:
        import ctypes, socket
        try:
            socket.socket(socket.AF_INET6)
        except OSError:
            print("no IPv6")
        libc = ctypes.CDLL(None)
        print(libc.syscall(425, 0, None))  # io_uring_setup
        print(ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 7)())""")
    assert result.stdout == "no IPv6\n-1\n7\n"


def test_node_copies_files_and_talks_to_a_child(sbx):
    sbx.write("a.txt", "copied")
    result = run_quietly(sbx, "-p", "standard", "--in", "a.txt", "--", NODE, "-e", """
        fs.copyFileSync("a.txt", "/tmp/b.txt");
        fs.writeFileSync("/tmp/child.js", 'process.send(require("fs").readFileSync("/tmp/b.txt"))');
        child_process.fork("/tmp/child.js", {execArgv: []})
            .on("message", (message) => console.log(Buffer.from(message.data).toString()))""")
    assert result.stdout == "copied\n"


def test_a_file_cut_off_by_a_full_out_is_rejected(sbx_user):
    result = sbx_user.run("--export", "a.txt", "--", "sh", "-c", "seq 100000 > a.txt; true",
                          settings={"limits.out": "64KiB"}).expect(122)
    assert [entry["reason"] for entry in result.report["rejected"]] == ["out_full"]
    assert not sbx_user.out.exists()


T01 = {
    "python": ("python3", "-c", """if 1:
        import os, sys, time
        os.mkdir("results")
        open("results/report.json", "w").write('{"ok": true}')
        print("written")
        time.sleep(int(sys.argv[1]))
        sys.exit(int(sys.argv[2]))"""),
    "node": (NODE, "-e", """
        fs.mkdirSync("results");
        fs.writeFileSync("results/report.json", '{"ok": true}');
        console.log("written");
        setTimeout(() => process.exit(+process.argv[2]), 1000 * process.argv[1])"""),
}


@pytest.mark.parametrize("runtime", T01)
@pytest.mark.parametrize("code, outcome", [(0, "SUCCESS"), (7, "NONZERO_EXIT")])
def test_t01_exit(sbx, runtime, code, outcome):
    report = sbx.run("-p", "standard", "--", *T01[runtime], "0", str(code)).expect(code).report
    assert (report["workload_outcome"], report["artifact_outcome"], report["cleanup_outcome"]) == (
        outcome, "ACCEPTED", "VERIFIED")
    delivered = (sbx.out / "results/report.json").read_bytes()
    assert json.loads(delivered) == {"ok": True}
    assert report["artifacts"][0]["sha256"] == hashlib.sha256(delivered).hexdigest()


@pytest.mark.parametrize("runtime", T01)
def test_t01_wall(sbx_user, runtime):
    result = sbx_user.run("-p", "standard", "--", *T01[runtime], "40", "0",
                          settings={"limits.wall": "4s"}).expect(124)
    assert result.stdout == "written\n"
    assert (result.report["workload_outcome"], result.report["limit"]) == ("TIMEOUT", "wall")
    assert result.report["stop_proved"] and not sbx_user.out.exists()
