"""Writes this folder's files with the binaries in $SBX_TEST_BUILD; see README.md."""
import base64
import ctypes
import json
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "integration"))

import harness  # noqa: E402
import serving  # noqa: E402
from supply import package_lock, pin, stored, tarball, wheel  # noqa: E402

BASE = Path("/tmp/sbx-released")
HELLO = r"""
.globl _start
_start: mov $1, %eax; mov $1, %edi; lea text(%rip), %rsi; mov $6, %edx; syscall
        mov $231, %eax; xor %edi, %edi; syscall
text:   .ascii "hello\n"
"""
# A job is pinned to its interpreter's digest, and this one's is the same on every host.
PYTHON = """#!/usr/bin/python3
import runpy, sys
if sys.argv[1] != "--version":
    runpy.run_path(sys.argv[1])
"""
JOB = """import demo, os, sys
print(demo.ANSWER)
sys.stderr.buffer.write(b"not UTF-8: \\xff\\n")
open("total.csv", "w").write(open("sales.csv").read() + "total,7\\n")
os.symlink("total.csv", "link.csv")
"""
SALES = "item,amount\ntea,3\ncake,4\n"
RUN = ["-p", "standard", "--bundle", "demo", "--in", "sales.csv", "--export", "*.csv", "--",
       "python3", "job.py"]


def hide_this_host():
    mount, cgroup, uts = 0x20000, 0x2000000, 0x4000000
    if ctypes.CDLL(None).unshare(mount | cgroup | uts) != 0:
        sys.exit("this needs root")
    socket.sethostname("host")
    subprocess.run(["sh", "-ec", """
        mount --make-rprivate /
        mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup
        for it in cpu cpuacct memory pids; do mkdir $it; mount -t cgroup -o $it cgroup $it; done
        """], check=True)


def fill_the_store(sbx):
    def bundle(answer, *options):
        built = wheel(sbx, "demo", {"demo.py": f"ANSWER = {answer}\n"}, f"{answer}.0")
        sbx.write("lock.txt", pin(built))
        return stored(sbx.run("bundle", "build", "--lock", "lock.txt", "--from", "wheels",
                              *options))

    bundle(40)
    sbx.run("gc").expect()
    revoked = bundle(41, "--name", "demo")
    demo = bundle(42, "--name", "demo")
    sbx.run("bundle", "revoke", revoked, "--reason", "a flaw").expect()
    sbx.run("--bundle", revoked, "--", "true").expect(125)
    package_lock(sbx, {"left": tarball(sbx, "left", {"index.js": "exports.answer = 43\n"})})
    stored(sbx.run("bundle", "build", "--lock", "package-lock.json", "--from", "tarballs",
                   "--name", "modules"))

    sbx.outside("gcc", "-nostdlib", "-static", "-s", "-Wl,-n,--build-id=none", "-x", "assembler",
                "-", "-o", sbx.mkdir("root/usr/bin") / "hello", stdin=HELLO).expect()
    (sbx.work / "root/bin").symlink_to("usr/bin")
    stored(sbx.run("image", "import", "root", "--name", "tiny"))

    key = sbx.mkdir(sbx.config / "sbx-exec/trusted-keys") / "released.pub"
    sbx.outside("minisign", "-G", "-W", "-p", key, "-s", "key").expect()
    for kind, name in ("bundle", "demo"), ("image", "tiny"):
        sbx.write("manifest", sbx.run(kind, "manifest", name).expect().stdout_bytes)
        sbx.outside("minisign", "-S", "-s", "key", "-m", "manifest").expect()
        sbx.run(kind, "sign", name, "manifest.minisig").expect()
    return demo


def serve(sbx, bundle):
    python = sbx.write("bin/python", PYTHON, 0o755)
    server = serving.Server(sbx).start("--slots", "1", env={"PATH": python.parent})
    tenants = {"acme": server.tenant("acme", "--quota", "5MiB"), "other": server.tenant("other"),
               "gone": server.tenant("gone")}
    server.command("tenant", "revoke", "gone").expect()
    acme = tenants["acme"]
    sales = acme.upload("sales.csv", SALES.encode())
    fields = {"input_refs": [sales], "dependency_bundle_ref": bundle,
              "artifact_allowlist": ["total.csv", "link.csv"]}
    submission = acme.body(JOB, **fields)
    jobs = {"finished": acme.request("POST", "/v1/jobs", submission).json(202)["job_id"],
            "failed": acme.run("raise SystemExit(3)")["job_id"],
            "running": acme.start_sleeper("import time\nprint('started')\ntime.sleep(60)"),
            "cancelled": acme.submit(), "queued": acme.submit(JOB, **fields)}
    acme.cancel(jobs["cancelled"])

    finished = f"/v1/jobs/{jobs['finished']}"
    artifact, = acme.get(f"{finished}/artifacts").json()["artifacts"]
    documents = [*(f"/v1/jobs/{jobs[it]}" for it in ("finished", "failed", "cancelled")),
                 f"{finished}/artifacts", f"{finished}/logs?stream=stdout",
                 f"{finished}/logs?stream=stderr&encoding=base64"]
    files = [f"/v1/inputs/{sales}", f"{finished}/artifacts/{artifact['artifact_id']}"]
    answers = {"tokens": {name: client.token for name, client in tenants.items()}, "jobs": jobs,
               "submission": submission,
               "documents": {path: acme.get(path).json() for path in documents},
               "files": {path: base64.b64encode(acme.get(path).body).decode() for path in files},
               "tenants": server.command("tenant", "list", "--json").expect().json(),
               "audit": server.audit()}
    server.kill()
    harness.wait_until(lambda: sbx.run("reconcile").code == 0
                       and not sbx.run("status", "--json").json())
    return answers


def leave_attempts(sbx):
    with open(sbx.state / "audit.jsonl", "a") as log:
        log.write('{"schema":"sbx.au')  # as a power cut would
    sbx.run("--", "true", fault="launcher.clean_up").expect(121)
    sbx.run(*RUN, fault="deliver.rename:kill").expect(-9)  # last, since any run would close it


def archive(sbx):
    def portable(entry):
        entry.uid = entry.gid = 0
        entry.uname = entry.gname = ""
        return None if entry.name.endswith("-shm") else entry

    with tarfile.open(HERE / "home.tar.xz", "w:xz") as tar:
        for name in ("state", "serve", "config/sbx-exec/trusted-keys", "work/bin/python",
                     "work/job.py", "work/sales.csv"):
            tar.add(sbx.base / name, name, filter=portable)


def main():
    hide_this_host()
    BASE.mkdir()
    programs = Path(tempfile.mkdtemp())
    sbx = harness.Caller(0, BASE, harness.Programs(programs))
    try:
        service = serve(sbx, fill_the_store(sbx))
        sbx.write("job.py", JOB)
        sbx.write("sales.csv", SALES)
        sbx.run("--report", "report.json", *RUN).expect(122)
        shutil.copyfile(sbx.work / "report.json", HERE / "report.json")
        sbx.copy(HERE / "every-key.toml", sbx.config / "sbx-exec/profiles/every-key.toml")
        leave_attempts(sbx)
        commands = ("profile show every-key --json", "status --json", "bundle list --json",
                    "image list --json", "bundle sbom demo", "bundle sbom modules")
        answers = {"commands": {it: sbx.run(*it.split()).expect().json() for it in commands},
                   "run": RUN, "service": service}
        (HERE / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
        archive(sbx)
    finally:
        sbx.finish()
        sbx.run("reconcile").expect()


if __name__ == "__main__":
    main()
