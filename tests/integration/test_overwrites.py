"""--report, --log and --out destroy no file that the run needs, however it is spelled."""
import json
import os
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from harness import wait_until

BOTH = pytest.mark.parametrize("option", ["--report", "--log"])
FAILURES = ["", "--bogus", "--set limits.wall=soon", "--in absent", "--bundle absent",
            "--set input.max_size=1", "--backend vm", "--ro /proc"]


@pytest.fixture
def project(sbx):
    sbx.write("job.py", "print('ran')\n")
    sbx.write("sales.csv", "a,b\n")
    sbx.write("tree/deep/x.dat", "deep\n")
    sbx.write("shared/big.dat", "big\n")
    sbx.write("base.toml", 'extends = "default"\n')
    sbx.write("mine.toml", 'extends = "./base.toml"\n[input]\npaths = ["*.csv"]\n')
    interpreter = sbx.copy("/bin/sh", "programs/shell")
    sbx.write("programs/tool", f"#!{interpreter}\necho ran\n", 0o755)
    sbx.write(sbx.config / "sbx-exec/profiles/team.toml", 'extends = "default"\n')
    sbx.write(sbx.config / "sbx-exec/trusted-keys/team.pub", "key\n")
    sbx.env["PATH"] += f":{sbx.work}/programs"
    return sbx


def snapshot(sbx):
    return {path: path.read_bytes() if path.is_file() else None for path in sbx.base.rglob("*")}


def shell(sbx, line):
    """The last event of the sbx-exec in `line`, whose --status-fd is 9."""
    result = sbx.outside("sh", "-c", f"exec 9>&1 >&2; {line}")
    return json.loads(result.stdout.splitlines()[-1]) | {"said": result.stderr}


def code_of(sbx, arguments):
    return shell(sbx, f"sbx-exec --status-fd 9 {arguments}")["error_code"]


def assert_refused(sbx, arguments, wrap="{}"):
    before = snapshot(sbx)
    closed = shell(sbx, wrap.format(f"sbx-exec --status-fd 9 {arguments}"))
    assert (closed["tool_exit_code"], closed["error_code"]) == (125, "would_overwrite"), arguments
    assert "ran\n" not in closed["said"] and snapshot(sbx) == before, arguments


@BOTH
@pytest.mark.parametrize("failure", FAILURES)
def test_what_the_run_uses_is_spared_however_it_fails(project, option, failure):
    rest = f"{failure} -p mine.toml --in tree --ro shared -- tool job.py"
    for name in ("job.py", "sales.csv", "tree/deep/x.dat", "shared/big.dat", "mine.toml",
                 "base.toml", "programs/tool", "programs/shell"):
        assert_refused(project, f"{option} {name} {rest}")
    other = project.write("other.txt", "unrelated\n")
    assert code_of(project, f"{option} other.txt {rest}") != "would_overwrite"
    assert other.read_text() != "unrelated\n"


@BOTH
def test_a_mistyped_command_line_costs_no_file(project, option):
    project.write("broken.toml", 'extends = "./base.toml"\nwall = \n')
    project.write("typo.toml", 'wlal = 1\n[input]\npaths = ["*.csv"]\n')
    project.write("empty.py", "")
    project.write("about.py", '# Reads "sbx.report.v1"\n')
    for arguments in ("job.py -- pyhton3 job.py", "job.py python3 job.py", "job.py -- job.py",
                      "sales.csv -p data -- pyhton3", "sales.csv -p dta -- true",
                      "sales.csv --in job.py sales.csv -- true", "base.toml -p broken.toml -- true",
                      "sales.csv --inn=sales.csv -- true", "sales.csv -p typo.toml -- true",
                      "sales.csv -- cat < sales.csv", "empty.py -- python3 empty.py",
                      "empty.py --ro empty.py -- true", "about.py -- python3 about.py",
                      "absent --in absent -- true"):
        assert_refused(project, f"{option} {arguments}")


@BOTH
@pytest.mark.parametrize("command", ["true", "no-such-program"])
@pytest.mark.parametrize("name", ["sales.csv", "tree/deep/x.dat", "shared/big.dat", "base.toml",
                                  "../state/audit.jsonl", "../config/sbx-exec/profiles/team.toml"])
def test_files_are_compared_by_identity(project, option, command, name):
    project.run("--", "true").expect()
    rest = f"-p mine.toml --in tree --ro shared -- {command}"
    directory, base = os.path.split(project.work / name)
    project.mkdir("mount")
    project.write("cover", "")
    (project.work / "soft").symlink_to(name)
    for spelling in ("soft", f"tree/../{name}", f"/proc/self/cwd/{name}", f"/dev/fd/3 3>>{name}",
                     f"/proc/self/fd/3 3<{name}"):
        assert_refused(project, f"{option} {spelling} {rest}")
    for source, point, spelling in ((directory, "mount", f"mount/{base}"),
                                    (name, "cover", "cover")):
        assert_refused(project, f"{option} {spelling} {rest}",
                       f"unshare -Urm sh -c 'mount --bind {source} {point} && {{}}'")
    os.link(project.work / name, project.work / "hard")
    assert_refused(project, f"{option} hard {rest}")


@BOTH
def test_the_tools_own_files_are_spared(project, option):
    (project.work / "dangling").symlink_to(project.state / "audit.jsonl")
    (project.config / "sbx-exec/profiles/linked.toml").symlink_to(project.work / "base.toml")
    for _ in ("before the state directory exists", "after"):
        for name in ("../state/audit.jsonl", "../state/attempts/new", "../state/store/x",
                     "dangling", "base.toml", "../config/sbx-exec/profiles/new.toml",
                     "../config/sbx-exec/trusted-keys/team.pub"):
            assert_refused(project, f"{option} {name} -- echo ran")
        project.run("--", "true").expect()
    project.mkdir("mount")
    assert_refused(project, f"{option} mount/new -- true",
                   "unshare -Urm sh -c 'mount --bind ../state/attempts mount && {}'")
    project.run("audit", "verify").expect()


def test_all_that_the_state_directory_holds_is_spared_and_other_names_are_free(project):
    project.run("bundle", "list").expect()
    project.run("--", "true").expect()
    (project.state / "audit-000000000001.jsonl").touch()
    for path in project.state.iterdir():
        name = f"{path}/new" if path.is_dir() else path
        assert path.is_fifo() or shell(
            project, f"sbx-exec --status-fd 9 --report {name} -- true")["error_code"], name
    assert project.run("--report", project.state / "report.json", "--", "true").expect().report


def test_two_runs_that_append_to_one_file_lose_no_line(sbx_user):
    ledger = sbx_user.write("ledger.csv", "start\n")
    job = ("--in", "ledger.csv", "--export", "ledger.csv", "-o", ".", "--", "sh", "-c")
    slow = sbx_user.start(*job, "echo slow >> ledger.csv", fault="deliver.rename:stop")
    wait_until(lambda: ") T " in Path(f"/proc/{slow.pid}/stat").read_text())
    sbx_user.run(*job, "echo fast >> ledger.csv").expect()
    slow.signal(signal.SIGCONT)
    assert slow.wait().expect(125).report["error_code"] == "would_overwrite"
    assert ledger.read_text() == "start\nfast\n"


def test_the_running_executable_is_spared(sbx_user):
    copy = sbx_user.mkdir("bin") / "sbx-exec"
    shutil.copy(sbx_user.binary, copy)
    before = copy.stat()
    for arguments in ("--report bin/sbx-exec", "--log bin/sbx-exec", "-o bin --export sbx-exec"):
        closed = shell(sbx_user, f"bin/sbx-exec --status-fd 9 {arguments} -- touch sbx-exec")
        assert closed["error_code"] == "would_overwrite"
    assert (copy.stat().st_ino, copy.stat().st_size) == (before.st_ino, before.st_size)


def test_delivery_spares_the_same_files(project):
    project.run("--", "true").expect()
    for arguments in ("-o ../state --export '*.txt'", "-o ../state/store --export a.txt",
                      "-o .. --export state/audit.jsonl", "-o shared --ro shared --export big.dat",
                      "-o ../config/sbx-exec --export profiles/new.toml",
                      "-o programs --export tool", "-o programs --export shell",
                      "-o . -p mine.toml --export base.toml"):
        for failure in ("", "--bundle absent", "--in absent"):
            assert_refused(project, f"{failure} {arguments} -- tool")


@pytest.mark.parametrize("name", ["state/audit.jsonl", "state/attempts/new", "shared/big.dat"])
def test_a_glob_is_refused_at_delivery(project, name):
    project.env["SBX_STATE_DIR"] = str(project.work / "state")
    options = ("-o", ".", "--ro", "shared", "--export", "**", "--", "sh", "-c")
    script = f"mkdir -p state/attempts shared; echo 1 | tee a.txt {name}"
    result = project.run(*options, script).expect(125)
    assert result.report["error_code"] == "would_overwrite"
    assert not (project.work / "a.txt").exists()
    assert not (project.work / name).exists() or (project.work / name).read_text() != "1\n"
    project.run(*options, "mkdir shared; echo 1 | tee a.txt shared/new.txt").expect()


def test_the_report_and_the_log_spare_each_other_and_what_is_delivered(project):
    (project.work / "to-be").symlink_to("out/a.txt")
    for arguments in ("--report x --log ./x", "--report out/a.txt --export a.txt",
                      "--log out/a.txt --export a.txt", "--log to-be --export a.txt",
                      "--report new/a.txt -o new/../new/ --export a.txt"):
        assert_refused(project, f"{arguments} -- echo ran")


def test_the_other_output_still_tells(project):
    project.run("--report", "job.py", "--log", "log", "--", "cat", "job.py").expect(125)
    assert "--report job.py would replace an input" in (project.work / "log").read_text()
    result = project.run("--log", "job.py", "--", "cat", "job.py").expect(125)
    assert result.report["error_code"] == "would_overwrite" and "--log job.py" in result.stderr


@BOTH
@pytest.mark.parametrize("earlier", [None, "[0]\n"])
def test_beside_delivered_files_only_a_real_clash_is_refused(sbx, option, earlier):
    own = sbx.write("out/own.json", earlier) if earlier else sbx.out / "own.json"
    run = f"sbx-exec --status-fd 9 -p data {option} out/own.json -- "
    closed = shell(sbx, run + "sh -c 'echo 1 > a.json; echo 1 > own.json'")
    assert closed["error_code"] == "would_overwrite" and f"give {option} another" in closed["said"]
    assert [path.read_text() for path in sbx.out.glob("*")] == ([earlier] if earlier else [])
    if earlier:
        assert shell(sbx, run + "no-such-program")["error_code"] == "would_overwrite"
    assert shell(sbx, run + "sh -c 'echo 1 > a.json'")["tool_exit_code"] == 0
    assert (sbx.out / "a.json").exists() and "sbx" in own.read_text()


@pytest.mark.parametrize("arguments", [
    "--in . --report r.json --log log -v", "--ro shared --report shared/r.json --log shared/log",
    "--report /dev/stdout --log /dev/stdout >>both", "--report /dev/null --log /dev/null",
    "--in . --report /dev/fd/3 3>r.json", "--in . --log /dev/stderr 2>>errors",
    "-o . --export a.txt", "--ro . --export a.txt"])
def test_what_is_harmless_works_again_and_again(project, arguments):
    project.write("errors", "earlier\n")
    for _ in range(2):
        assert code_of(project, f"{arguments} -- touch a.txt") is None


def test_a_report_on_a_redirected_stream_stays_whole(sbx_user):
    sbx_user.outside("sh", "-c", "sbx-exec --report /dev/stdout -- true > all 2>&1").expect()
    report, _, closing = (sbx_user.work / "all").read_text().partition("sbx-exec: ")
    assert json.loads(report)["tool_exit_code"] == 0 and closing.startswith("ok")


def test_a_link_to_a_directory_is_not_replaced_by_the_report(project):
    (project.work / "link").symlink_to("tree")
    assert code_of(project, "--report link -- true") == "output_unwritable"
    assert (project.work / "link").is_symlink()


def test_the_refusal_of_a_globbed_input_leads_to_a_delivery(project):
    job = ("-o", ".", "--", "sh", "-c", "rm -f sales.csv; echo c,d > sales.csv")
    refused = project.run("-p", "data", "--set", "process.exec=any", *job).expect(125).report
    assert refused["error_code"] == "would_overwrite"
    assert "--export sales.csv" in refused["hints"][0]["message"]
    assert (project.work / "sales.csv").read_text() == "a,b\n"
    project.run("-p", "data", "--set", "process.exec=any", "--export", "sales.csv", *job).expect()
    assert (project.work / "sales.csv").read_text() == "c,d\n"


@pytest.mark.parametrize("edit", [
    "echo more >> ledger.csv", "sed -i s/old/odd/ ledger.csv",
    "cp -p ledger.csv was; echo odd > ledger.csv; touch -r was ledger.csv", "true"])
def test_an_edit_made_while_the_job_ran_is_not_lost(sbx, edit):
    ledger = sbx.write("ledger.csv", "old\n")
    reader, writer = os.pipe()
    job = sbx.start(*shlex.split("--in ledger.csv --export ledger.csv -o . -- sh -c"),
                    "echo up; read line; echo new > ledger.csv", stdin=reader).wait_for("up")
    sbx.outside("sh", "-c", f"sleep 0.02; {edit}").expect()
    edited = ledger.read_text()
    os.close(writer)
    os.close(reader)
    assert (job.wait().report["error_code"], ledger.read_text()) == (
        (None, "new\n") if edit == "true" else ("would_overwrite", edited))
