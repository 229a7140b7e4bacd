"""The command line as people type it."""
import re

import pytest


def test_help_fits_one_screen_and_starts_with_examples(sbx_user):
    lines = sbx_user.run("--help").expect(0).stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert lines[0] == "Examples:"


def test_version(sbx_user):
    assert re.fullmatch(r"sbx-exec \d+\.\d+\.\d+\n", sbx_user.run("--version").expect(0).stdout)


def test_a_subcommand_has_help(sbx_user):
    assert "Usage: sbx-exec profile list" in sbx_user.run("profile", "--help").expect(0).stdout


@pytest.mark.parametrize("arguments, advice", [
    ([], "no command to run"),
    (["-p", "csv", "--"], "no command to run"),
    (["-p", "csv", "python", "my job.py"], "sbx-exec -p csv -- python 'my job.py'"),
    (["python", "--version"], "sbx-exec -- python --version"),
    (["--profle", "csv", "--", "true"], "did you mean --profile?"),
    (["--output=x", "--", "true"], "did you mean --out?"),
    (["-profile", "csv", "--", "true"], "did you mean --profile?"),
    (["--dryrun", "--", "true"], "did you mean --dry-run?"),
    (["--in", "a", "b", "--", "true"], "unexpected 'b'"),
    (["--in", "--", "true"], "--in needs a value"),
    (["--out", "", "--", "true"], "--out needs a value"),
    (["--strict=yes", "--", "true"], "--strict takes no value"),
    (["--backend", "namespaces", "--", "true"], "did you mean 'namespace'?"),
    (["--set", "limits.wall", "--", "true"], "KEY=VALUE"),
    (["--env", "=x", "--", "true"], "cannot be the name of a variable"),
    (["--\x1b[2J", "--", "true"], "--\\x1b[2J"),
    (["profiel", "list"], "did you mean 'profile'?"),
    (["profile", "shwo"], "did you mean 'show'?"),
    (["profile", "list", "--jsno"], "did you mean --json?"),
])
def test_bad_usage_gets_one_line_with_the_fix(sbx_user, arguments, advice):
    result = sbx_user.run(*arguments, report=False).expect(125)
    assert result.stdout == ""
    assert result.stderr.startswith("sbx-exec: ") and result.stderr.count("\n") == 1
    assert advice in result.stderr
    assert not list(sbx_user.work.iterdir())


def test_bad_usage_is_reported_wherever_report_stands(sbx_user):
    result = sbx_user.run("--bogus", "value", "--report", "r.json", "--", "true").expect(125)
    assert result.report["workload_outcome"] == "START_FAILURE"


def test_a_report_option_of_the_job_is_not_ours(sbx_user):
    precious = sbx_user.write("data.json", "precious")
    sbx_user.run("python", "job.py", "--report", "data.json").expect(125)
    assert precious.read_text() == "precious"


def test_options_take_attached_values_and_the_job_keeps_its_own(sbx_user):
    result = sbx_user.run("-qpstandard", "--env=A=b=c", "--", "sh", "-c", 'echo $0 $A "$@"', "zero",
                          "--help", "--", "").expect(0)
    assert (result.stdout, result.stderr) == ("zero b=c --help -- \n", "")
    assert result.report["profile"]["name"] == "standard"


def test_a_dry_run_prints_the_plan_and_changes_nothing(sbx):
    sbx.write("job.py", "open('summary.csv', 'w').write('a')")
    plan = sbx.run("-p", "csv", "--dry-run", "--", "python3", "job.py").expect(0).stdout
    for part in ("/usr/bin/python3", "/usr (read-only)", "/in/job.py", "wall 30 s", "enforcement"):
        assert part in plan
    assert not sbx.out.exists() and not sbx.attempt_ids()


def test_the_environment_holds_only_what_is_documented_or_asked_for(sbx):
    printed = sbx.run("--env", "PASSED", "--env", "UNSET", "--env", "TZ=Asia/Tokyo", "--", "env",
                      env={"PASSED": "yes", "CANARY": "secret"}).expect(0).stdout
    seen = dict(line.split("=", 1) for line in printed.splitlines())
    pools = {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS",
             "UV_THREADPOOL_SIZE", "NODE_OPTIONS"}
    assert {name: value for name, value in seen.items() if name not in pools} == {
        "PATH": "/usr/bin:/usr/local/bin:/bin", "LANG": "C.UTF-8", "HOME": "/scratch",
        "TMPDIR": "/tmp", "TZ": "Asia/Tokyo", "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1", "PASSED": "yes"}
