"""A bug in any role reaches the log that fails a test. Collected only for sanitized programs."""
import pytest

REPORTS = {"address": "heap-buffer-overflow", "undefined": "signed integer overflow",
           "thread": "data race"}
JOB = ("--export", "a.txt", "--", "sh", "-c", "echo a >a.txt")


def expect_report(sbx, role, bug, *command):
    sbx.outside(*command).expect()
    assert sbx.sanitizer_log.take() == ""
    assert sbx.outside(*command, env={"SBX_TEST_PROVOKE": f"{role}:{bug}"}).code != 0
    assert REPORTS[bug] in sbx.sanitizer_log.take()


@pytest.mark.parametrize("bug", ["address", "undefined"])
@pytest.mark.parametrize("role", ["start", "init", "exporter"])
def test_asan_and_ubsan_report_from_each_role(sbx, role, bug):
    expect_report(sbx, role, bug, sbx.binary, *JOB)


@pytest.mark.parametrize("bug", ["address", "undefined"])
def test_asan_and_ubsan_report_from_the_server(sbx_user, bug):
    expect_report(sbx_user, "start", bug, sbx_user.programs["sbx-serve"], "--version")


def test_tsan_reports_from_the_server(sbx_user):
    expect_report(sbx_user, "start", "thread", sbx_user.programs["sbx-serve"], "--version")
