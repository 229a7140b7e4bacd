"""Delivery to the caller's directory."""
import os
import re
import signal
import struct
import time

import pytest

WRITE_BOTH = "mkdir sub; echo new > a.txt; echo new > sub/b.txt; echo ran"
EARLIER = {"a.txt": "old\n"}


def deliver_both(sbx, *options, **keywords):
    return sbx.run("--export", "a.txt", "--export", "sub/b.txt", *options,
                   "--", "sh", "-c", WRITE_BOTH, **keywords)


def contents(directory):
    return {str(path.relative_to(directory)): path.read_text() if path.is_file() else None
            for path in directory.rglob("*")}


def test_files_replace_earlier_ones_with_a_fresh_mtime(sbx):
    sbx.write("out/a.txt", "old\n", 0o750)
    started = time.time()
    sbx.run("--export", "a.txt", "--", "sh", "-c", "echo new > a.txt; touch -d 2001-01-01 a.txt",
            umask=0o027).expect(0)
    status = (sbx.out / "a.txt").stat()
    assert contents(sbx.out) == {"a.txt": "new\n"}
    assert status.st_mtime > started - 1 and status.st_mode & 0o7777 == 0o640


def test_an_unwritable_destination_is_noticed_before_the_job_runs(sbx_user):
    sbx_user.mkdir("locked").chmod(0o555)
    for destination in ("locked", "locked/below"):
        result = deliver_both(sbx_user, "-o", destination).expect(125)
        assert result.stdout == "" and "Permission denied" in result.stderr
        assert "--out" in result.stderr
    sbx_user.run("-o", "locked", "--", "true").expect(0)  # nothing to export


def test_a_full_destination_keeps_its_earlier_files(sbx_user):
    sbx_user.mkdir("out")
    script = """
        mount -t tmpfs -o size=256k small out && echo old > out/a.txt || exit
        for size in 1000000 1000; do
            unshare --map-user=1000 --map-group=1000 \\
                sbx-exec --export a.txt --export sub/b.txt -- \\
                sh -c "mkdir sub; echo new > a.txt; yes | head -c $size > sub/b.txt"
            echo $? $(ls -A out) $(cat out/a.txt)
        done
    """
    result = sbx_user.outside("unshare", "--map-root-user", "--mount", "sh", "-c", script).expect(0)
    assert result.stdout == "125 a.txt old\n0 a.txt sub new\n", result.stderr
    assert "out/sub/b.txt: No space left on device" in result.stderr


def test_a_link_below_the_destination_is_not_followed(sbx):
    elsewhere = sbx.mkdir("elsewhere")
    sbx.write("out/a.txt", "old\n")
    (sbx.out / "sub").symlink_to(elsewhere)
    result = sbx.run("--export", "**/*.txt", "--", "sh", "-c", WRITE_BOTH).expect(125)
    assert "out/sub is a link" in result.stderr and not result.report["delivered"]
    assert contents(elsewhere) == {} and (sbx.out / "a.txt").read_text() == "old\n"


@pytest.mark.parametrize("name, allow, exit_code", [
    ("data.txt", "*.txt", 125), ("mine.toml", "*.toml", 125), ("mine.toml", "mine.toml", 125),
    ("data.txt", "data.txt", 0)])
def test_only_an_input_that_is_spelled_out_is_replaced(sbx_user, name, allow, exit_code):
    sbx_user.write("data.txt", "old\n")
    sbx_user.write("mine.toml", 'extends = "default"\n')
    before = (sbx_user.work / name).read_text()
    sbx_user.run("-p", "mine.toml", "--in", "data.txt", "--export", allow, "-o", ".",
                 "--", "sh", "-c", f"rm -f {name}; echo new > {name}").expect(exit_code)
    assert (sbx_user.work / name).read_text() == (before if exit_code else "new\n")


@pytest.mark.parametrize("step", ["stage", "sync", "rename", "renamed", "synced"])
def test_a_failure_at_any_step_leaves_the_destination_as_it_was(sbx_user, step):
    sbx_user.write("out/a.txt", "old\n")
    result = deliver_both(sbx_user, fault=f"deliver.{step}").expect(125)
    assert not result.report["delivered"]
    assert contents(sbx_user.out) == EARLIER


@pytest.mark.parametrize("step, whole", [
    ("rename", {"a.txt": "old\n"}), ("renamed", {"a.txt": "new\n", "sub/b.txt": "new\n"})])
def test_a_killed_launcher_leaves_whole_files_and_reconcile_tidies_up(sbx_user, step, whole):
    sbx_user.write("out/a.txt", "old\n")
    deliver_both(sbx_user, fault=f"deliver.{step}:kill").expect(-signal.SIGKILL)
    temporaries = [text for name, text in contents(sbx_user.out).items()
                   if ".sbx-" in name and ".sbx-delivery" not in name]
    assert len(temporaries) == 2 and set(temporaries) <= {"old\n", "new\n"}
    sbx_user.run("reconcile").expect(0)
    assert contents(sbx_user.out) == whole | {"sub": None}


def test_every_file_is_synced_before_the_first_rename(sbx_user):
    deliver_both(sbx_user, wrapper=["strace", "-y", "-o", "trace", "-e",
                                    "trace=fdatasync,renameat2,renameat"]).expect(0)
    calls = [line.split("(")[0] for line in (sbx_user.work / "trace").read_text().splitlines()
             if str(sbx_user.out) in line and not re.search(r"\.sbx-\w+-2\b", line)]  # the list
    assert calls[:2] == ["fdatasync"] * 2 and calls[2:] and "fdatasync" not in calls[2:]


@pytest.mark.parametrize("names", [["a.txt"], ["a.txt", "sub/b.txt"]])
def test_directories_are_synced_after_the_last_rename(sbx_user, names):
    exports = [word for name in names for word in ("--export", name)]
    sbx_user.run(*exports, "--", "sh", "-c", WRITE_BOTH, wrapper=[
        "strace", "-y", "-o", "trace", "-e", "trace=fsync,renameat2"]).expect(0)
    after = (sbx_user.work / "trace").read_text().rpartition("renameat2(")[2]
    assert set(re.findall(r"fsync\(\d+<(.*)>\)", after)) == {
        str(sbx_user.work), *(str((sbx_user.out / name).parent) for name in names)}


@pytest.mark.parametrize("earlier, job, executable, mode", [
    (0o600, "644", False, 0o600), (0o666, "600", False, 0o666), (0o444, "644", False, 0o444),
    (0o6755, "755", False, 0o644), (None, "6777", False, 0o644), (None, "6777", True, 0o755),
    (0o600, "755", True, 0o700), (0o4750, "4700", True, 0o750), (0o755, "644", True, 0o644)])
def test_a_file_keeps_its_read_and_write_bits(sbx, earlier, job, executable, mode):
    if earlier:
        sbx.write("out/a.txt", "old\n", earlier)
    sbx.run("--export", "a.txt", "--", "sh", "-c", f"echo new > a.txt; chmod {job} a.txt",
            settings={"export.executable": executable}, umask=0o022).expect(0)
    assert contents(sbx.out) == {"a.txt": "new\n"}
    assert (sbx.out / "a.txt").stat().st_mode & 0o7777 == mode


def test_a_temporary_is_never_more_readable_than_its_target(sbx_user):
    sbx_user.write("out/a.txt", "old\n", 0o600)
    deliver_both(sbx_user, fault="deliver.stage:kill", umask=0).expect(-signal.SIGKILL)
    assert [path.stat().st_mode & 0o777 for path in sbx_user.out.glob(".sbx-*")] == [0o600]


def test_a_report_keeps_the_mode_of_the_last(sbx_user):
    report = sbx_user.write("report.json", "{}", 0o600)
    assert sbx_user.run("--report", "report.json", "--", "true").expect(0).report["attempt_id"]
    assert report.stat().st_mode & 0o777 == 0o600


def test_owner_and_group_stay_or_the_group_gets_nothing(sbx_root, sbx_user):
    for sbx, expected in (sbx_root, (1234, 2345, 0o640)), (sbx_user, (*[sbx_user.uid] * 2, 0o600)):
        os.chown(sbx.write("out/a.txt", "old\n", 0o640), 1234, 2345)
        deliver_both(sbx).expect(0)
        status = (sbx.out / "a.txt").stat()
        assert (status.st_uid, status.st_gid, status.st_mode & 0o777) == expected


def test_an_acl_stays_so_that_its_mask_does_not_become_the_groups_right(sbx_user):
    owner, user, group, mask, other, nobody = 1, 2, 4, 0x10, 0x20, 0xffffffff
    acl = struct.pack("<I" + "HHI" * 5, 2, owner, 6, nobody, user, 4, 1234, group, 0, nobody,
                      mask, 4, nobody, other, 0, nobody)
    os.setxattr(sbx_user.write("out/a.txt", "old\n"), "system.posix_acl_access", acl)
    deliver_both(sbx_user).expect(0)
    assert contents(sbx_user.out)["a.txt"] == "new\n"
    assert os.getxattr(sbx_user.out / "a.txt", "system.posix_acl_access") == acl
