"""The audit log: its content, its chain, and its life over time."""
import hashlib
import json
import os
import time

import pytest


@pytest.fixture
def log(sbx_user):
    for code in ("0", "3"):
        sbx_user.run("--", "sh", "-c", f"exit {code}")
    return sbx_user.state / "audit.jsonl"


def events(sbx):
    return [json.loads(line)["event"] for line in sbx.run("audit", "--json").stdout.splitlines()]


def backdate_last_record(log):
    """Makes the last record one of another month, with a hash that fits."""
    *earlier, last = log.read_text().splitlines()
    body = last[:last.rindex(',"hash":')].replace(json.loads(last)["time"][:4], "2001", 1)
    digest = hashlib.sha256(body.encode()).hexdigest()
    log.write_text("".join(line + "\n" for line in (*earlier, f'{body},"hash":"{digest}"}}')))


def test_the_last_record_has_the_outcomes_and_nothing_of_the_job(sbx):
    report = sbx.run("--env", "TOKEN=canary-1", "--export", "*.txt", "--", "sh", "-c",
                     "echo canary-2; echo canary-3 > canary-4.txt").expect().report
    text = (sbx.state / "audit.jsonl").read_text()
    assert "canary" not in text and report["artifacts"][0]["sha256"] in text
    last = json.loads(text.splitlines()[-1])
    for key in ("attempt_id", "workload_outcome", "artifact_outcome", "cleanup_outcome",
                "stop_proved", "delivered", "exit_code"):
        assert last[key] == report[key]
    assert last["schema"] == "sbx.audit.v1"
    assert sbx.state.stat().st_mode & 0o777 == 0o700
    assert (sbx.state / "audit.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("edit", [
    pytest.param(lambda lines: [line.replace("NONZERO_EXIT", "SUCCESS") for line in lines],
                 id="last changed"),
    pytest.param(lambda lines: [lines[0].replace(",", ", ", 1), *lines[1:]], id="respelt"),
    pytest.param(lambda lines: lines[1:], id="first removed"),
    pytest.param(lambda lines: lines[:1] + lines[2:], id="middle removed"),
    pytest.param(lambda lines: lines[2:] + lines[:2], id="reordered"),
    pytest.param(lambda lines: [*lines, lines[-1]], id="repeated"),
    pytest.param(lambda lines: [lines[0], "junk", *lines[1:]], id="junk"),
])
def test_verify_finds_an_edit_and_later_runs_do_not_hide_it(sbx_user, log, edit):
    assert sbx_user.run("audit", "verify", "--json").expect().json()["records"] == 4
    log.write_text("".join(line + "\n" for line in edit(log.read_text().splitlines())))
    assert "audit.jsonl, line " in sbx_user.run("audit", "verify").expect(1).stderr
    sbx_user.run("--", "true").expect()
    sbx_user.run("audit", "verify").expect(1)


@pytest.mark.parametrize("cut, then", [
    (40, ["started", "closed", "started", "torn_line_removed", "started", "closed"]),
    (1, ["started", "closed"] * 3)])
def test_a_torn_last_line_is_survived(sbx_user, log, cut, then):
    os.truncate(log, log.stat().st_size - cut)
    sbx_user.run("audit", "verify").expect()
    sbx_user.run("--", "true").expect()
    sbx_user.run("audit", "verify").expect()
    assert events(sbx_user) == then


def test_the_chain_runs_across_rotation_and_expiry(sbx_user, log):
    for _ in range(2):
        backdate_last_record(log)
        sbx_user.run("--", "true").expect()
    oldest, newer = sorted(sbx_user.state.glob("audit-*.jsonl"))
    assert events(sbx_user).count("rotated") == 2
    assert sbx_user.run("audit", "verify", "--json").json()["records"] == 10

    for path, days in ((oldest, 91), (newer, 89)):
        os.utime(path, (time.time() - days * 86400,) * 2)
    assert sbx_user.run("gc", "--json").json()["removed"] == [oldest.name]
    assert sbx_user.run("audit", "verify", "--json").json()["records"] == 6
