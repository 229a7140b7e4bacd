"""Delivery to the caller's directory."""
import signal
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
    sbx.write("out/a.txt", "old\n", 0o755)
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


@pytest.mark.parametrize("step", ["stage", "sync", "rename", "renamed"])
def test_a_failure_at_any_step_leaves_the_destination_as_it_was(sbx_user, step):
    sbx_user.write("out/a.txt", "old\n")
    result = deliver_both(sbx_user, fault=f"deliver.{step}").expect(125)
    assert not result.report["delivered"]
    assert contents(sbx_user.out) == EARLIER


@pytest.mark.parametrize("step, first", [("rename", "old\n"), ("renamed", "new\n")])
def test_a_killed_launcher_leaves_whole_files_and_reconcile_tidies_up(sbx_user, step, first):
    sbx_user.write("out/a.txt", "old\n")
    deliver_both(sbx_user, fault=f"deliver.{step}:kill").expect(-signal.SIGKILL)
    temporaries = [text for name, text in contents(sbx_user.out).items() if ".sbx-" in name]
    assert len(temporaries) == 2 and set(temporaries) <= {"old\n", "new\n"}
    sbx_user.run("reconcile").expect(0)
    assert contents(sbx_user.out) == {"a.txt": first, "sub": None}


def test_every_file_is_synced_before_the_first_rename(sbx_user):
    deliver_both(sbx_user, wrapper=["strace", "-y", "-o", "trace", "-e",
                                    "trace=fdatasync,renameat2,renameat"]).expect(0)
    calls = [line.split("(")[0] for line in (sbx_user.work / "trace").read_text().splitlines()
             if str(sbx_user.out) in line]
    assert calls[:2] == ["fdatasync"] * 2 and calls[2:] and "fdatasync" not in calls[2:]
