"""The tests get their tools before they start, and CI notices one that is not listed."""
import os
import subprocess
import sys

import pytest

import host
from harness import REPO


def run(*command, **options):
    return subprocess.run(command, cwd=REPO, text=True, capture_output=True, check=False, **options)


def bare(packages, *command):
    return run(sys.executable, "scripts/lib/bare.py", *packages, "--", *command)


def test_a_script_installs_nothing_while_tests_run(tmp_path):
    calls = tmp_path / "calls"
    for name in ("apt-get", "sudo"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" >>{calls}\n')
        (tmp_path / name).chmod(0o755)
    install = ("bash", "-c", "source scripts/lib/common.sh; install_packages bash sbx-absent")
    env = os.environ | {"PATH": f"{tmp_path}:/usr/bin:/bin"}

    refused = run(*install, env=env)
    assert refused.returncode == 1 and "missing: sbx-absent." in refused.stderr
    assert not calls.exists()
    assert run(*install, env=env | {"SBX_TESTING": ""}).returncode == 0
    assert "sbx-absent" in calls.read_text()


def test_no_root_is_bootstrapped_while_tests_run(tmp_path):
    env = os.environ | {"SBX_ROOT_CACHE": str(tmp_path)}
    refused = run("scripts/debian-root", "sbx-absent", env=env)
    assert refused.returncode == 1 and "is not cached" in refused.stderr
    assert not list(tmp_path.iterdir())


@host.needs("root")
@pytest.mark.parametrize("package, command", [
    ("jq", "/usr/bin/jq -n 1"),
    ("python3-openpyxl", "python3 -c 'import openpyxl'"),
    ("debootstrap", "scripts/debian-root trixie")],
    ids=["program", "module", "script with a full cache"])
def test_a_package_that_is_not_listed_is_missed(package, command):
    others = ["python3", "debian-archive-keyring"]
    listed = bare([*others, package], "sh", "-c", command)
    assert listed.returncode == 0, listed.stderr
    unlisted = bare(others, "sh", "-c", command)
    assert unlisted.returncode != 0 and package.removeprefix("python3-") in unlisted.stderr
