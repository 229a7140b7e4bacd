"""Deliveries that meet one another, or are cut off between two renames."""
import os
import shutil
import signal

import pytest

from harness import wait_until
from records import only_journal, records, rewrite_journal, states, suspended

FILES = ("a.txt", "b.txt", "sub/c.txt")
BRIEF = {"lifecycle.export": "5s"}


def start(sbx, text, *options, names=FILES, **keywords):
    job = "mkdir sub; " + "".join(f"echo {text} > {name}; " for name in names)
    return sbx.start("--export", "**/*.txt", *options, "--", "sh", "-c", job, **keywords)


def found(sbx, directory="out"):
    top = sbx.work / directory
    return {str(path.relative_to(top)): path.read_text().strip()
            for path in top.rglob("*") if path.is_file()}


def all_of(text):
    return dict.fromkeys(FILES, text)


def plant(sbx):
    for name in FILES:
        sbx.write(f"out/{name}", "old\n")


def cut_off(sbx, step="deliver.renamed"):
    """By default only a.txt is new. Returns the attempt's id."""
    plant(sbx)
    start(sbx, "new", fault=f"{step}:kill").wait().expect(-signal.SIGKILL)
    return sbx.run("status", "--json").json()[0]["attempt_id"]


def verdicts(sbx):
    return [record["delivered"] for record in records(sbx) if record["event"] == "closed"]


def elsewhere(sbx):
    return {"SBX_STATE_DIR": sbx.base / "other-state"}


@pytest.mark.parametrize("step, text", [
    ("deliver.stage", "old"), ("deliver.rename", "old"), ("deliver.renamed", "new"),
    ("deliver.synced", "new"), ("audit.close", "new")])
@pytest.mark.parametrize("then", [("reconcile",), ("--", "true")])
def test_one_whole_set_and_a_true_record(sbx, step, text, then):
    cut_off(sbx, step)
    sbx.run(*then).expect()
    assert found(sbx) == all_of(text) and verdicts(sbx)[0] is (text == "new")


@pytest.mark.parametrize("destination, name", [("out", "b.txt"), ("out/sub", "c.txt"),
                                               (".", "out/b.txt")])
def test_a_run_of_another_state_directory_settles_it_first(sbx_user, destination, name):
    cut_off(sbx_user)
    sbx_user.run("-o", destination, "--export", name, "--", "sh", "-c",
                 f"mkdir out; echo next > {name}", env=elsewhere(sbx_user)).expect()
    expected = all_of("new") | {os.path.relpath(f"{destination}/{name}", "out"): "next"}
    assert found(sbx_user) == expected
    sbx_user.run("reconcile").expect()
    assert found(sbx_user) == expected and verdicts(sbx_user) == [None]


def test_the_next_run_reads_a_whole_set(sbx_user):
    cut_off(sbx_user)
    result = sbx_user.run("--in", "a.txt", "--in", "b.txt", "--export", "*.md", "-o", ".", "--",
                          "cat", "a.txt", "b.txt", cwd="out").expect()
    assert result.stdout == "new\nnew\n" and "cut off" in result.stderr
    assert verdicts(sbx_user)[0] is True


def edit(path):
    path.write_text("mine\n")


def replace(path):
    path.with_name("saved").write_text("mine\n")
    path.with_name("saved").rename(path)


def edit_in_disguise(path):
    before = path.stat()
    path.write_text("own\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("change, text", [(edit, "mine"), (replace, "mine"),
                                          (edit_in_disguise, "own"), (os.unlink, None)])
@pytest.mark.parametrize("names, others, verdict", [
    (["a.txt"], "new", True), (["b.txt"], "old", False), (["a.txt", "b.txt"], "old", None)])
def test_an_edit_is_not_touched_and_no_earlier_file_lost(sbx_user, change, text, names, others,
                                                         verdict):
    attempt = cut_off(sbx_user)
    for name in names:
        change(sbx_user.out / name)
    result = sbx_user.run("reconcile").expect()
    expected = all_of(others) | dict.fromkeys(names, text)
    if "a.txt" in names:
        expected[f"a.txt.kept-{attempt}"] = "old"
        assert f"a.txt.kept-{attempt}" in result.stderr
    assert found(sbx_user) == {name: text for name, text in expected.items() if text}
    assert verdicts(sbx_user) == [verdict]


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize("step", ["settle.renamed", "settle.removed"])
def test_a_recovery_can_be_killed_too(sbx_user, step, edited):
    cut_off(sbx_user)
    if edited:
        edit(sbx_user.out / "b.txt")
    sbx_user.run("reconcile", fault=f"{step}:kill").expect(-signal.SIGKILL)
    sbx_user.run("reconcile").expect()
    assert found(sbx_user) == (all_of("old") | {"b.txt": "mine"} if edited else all_of("new"))
    assert verdicts(sbx_user) == [not edited]


def test_recovery_follows_no_link(sbx_user):
    cut_off(sbx_user)
    (sbx_user.out / "sub").rename(sbx_user.work / "moved")
    (sbx_user.out / "sub").symlink_to("../moved")
    before = found(sbx_user, "moved")
    sbx_user.run("reconcile").expect()
    assert found(sbx_user, "moved") == before and len(before) == 2
    assert [found(sbx_user)[name] for name in FILES[:2]] == ["old", "old"]


def test_a_copied_list_is_not_acted_on_and_blocks_nothing(sbx_user):
    cut_off(sbx_user)
    sbx_user.outside("cp", "-a", "out", "copy").expect()
    start(sbx_user, "next", "-o", "copy", names=["x.txt", "y.txt"]).wait().expect()
    assert [found(sbx_user, "copy")[name] for name in FILES] == ["new", "old", "old"]
    assert found(sbx_user) == all_of("new")


def test_without_its_list_no_temporary_is_removed(sbx_user):
    attempt = cut_off(sbx_user)
    (sbx_user.out / f".sbx-delivery-{sbx_user.uid}").write_bytes(bytes(500))
    sbx_user.run("reconcile").expect()
    assert (sbx_user.out / f"kept-{attempt}-0").read_text() == "old\n"
    assert verdicts(sbx_user) == [None]


def test_the_earlier_files_of_the_first_releases_delivery_are_kept(sbx_user):
    attempt = cut_off(sbx_user)
    (sbx_user.out / f".sbx-delivery-{sbx_user.uid}").unlink()
    rewrite_journal(sbx_user, lambda line: {key: value for key, value in line.items()
                                            if not key.startswith("deliver")})
    os.utime(sbx_user.out / f".sbx-{attempt}-0", (1, 1))
    os.utime(only_journal(sbx_user), (2, 2))
    sbx_user.run("reconcile").expect()
    assert (sbx_user.out / f"kept-{attempt}-0").read_text() == "old\n"
    assert verdicts(sbx_user) == [None]


def test_a_delivery_that_cannot_be_settled_waits_for_reconcile(sbx_user):
    cut_off(sbx_user)
    sbx_user.out.chmod(0o555)
    assert "half done" in sbx_user.run("reconcile").expect(121).stdout
    sbx_user.out.chmod(0o755)
    sbx_user.run("reconcile").expect()
    assert found(sbx_user) == all_of("new")
    assert [record["delivered"] for record in records(sbx_user)[2:]] == [None, True]


def test_a_failure_that_cannot_be_undone_is_left_to_the_next_run(sbx_user):
    plant(sbx_user)
    result = start(sbx_user, "new", fault="deliver.synced,settle.renamed").wait().expect(125)
    assert "reconcile" in result.stderr and states(sbx_user) == ["ABANDONED"]
    sbx_user.run("--", "true").expect()
    assert found(sbx_user) == all_of("old") and verdicts(sbx_user)[0] is False


def test_a_disk_that_fills_after_the_renames_leaves_no_false_record(sbx_user):
    sbx_user.mkdir("disk")
    sbx_user.mkdir("out")
    result = sbx_user.outside("unshare", "-Urm", "sh", "-c", """
        mount -t tmpfs -o size=64k,mode=700 none disk; export SBX_STATE_DIR=disk
        SBX_TEST_FAULT=deliver.synced:stop sbx-exec-hooked --export a -- touch a & launcher=$!
        until grep -q ') T ' /proc/$launcher/stat; do sleep 0.05; done
        last=$(tail -n 1 disk/audit.jsonl)
        head -c $((4095 - $(wc -c < disk/audit.jsonl) - ${#last} - 1)) /dev/zero | tr '\\0' ' ' \\
            >> disk/audit.jsonl
        printf '\\n%s\\n' "$last" >> disk/audit.jsonl
        cat /dev/zero > disk/filler; kill -CONT $launcher; wait $launcher; echo $?
        rm disk/filler; sbx-exec reconcile > /dev/null; ls out; tail -n 1 disk/audit.jsonl""")
    assert result.stdout.startswith("125\na\n"), result.stderr
    assert '"delivered":true,"recovered":true' in result.stdout


@pytest.mark.parametrize("journal, step, verdict", [
    ("released", "audit.delivering", False), ("released", "deliver.renamed", None),
    ("rebooted", "audit.delivering", None), ("rebooted", "deliver.renamed", None),
    ("rebooted", "launcher.release", False)])
def test_a_journal_that_cannot_tell_gives_unknown(sbx_user, journal, step, verdict):
    start(sbx_user, "new", names=["a.txt"], fault=f"{step}:kill").wait().expect(-signal.SIGKILL)

    def change(line):
        if journal == "rebooted" and "journal" in line:
            return line | {"boot_id": "another"}
        return {key: value for key, value in line.items() if key != "delivered"}
    rewrite_journal(sbx_user, change)
    sbx_user.run("reconcile").expect()
    assert verdicts(sbx_user) == [verdict]


def hold_turn(sbx):
    plant(sbx)
    return suspended(start(sbx, "first", fault="deliver.renamed:stop"))


def finish(job):
    wait_until(lambda: job.signal(signal.SIGCONT) or job.process.poll() is not None)
    return job.wait()


@pytest.mark.parametrize("destination, names, shared", [
    ("out", FILES, True), ("out/sub", ["c.txt"], True), ("out/apart", FILES, False)])
def test_runs_take_turns_and_the_wait_is_bounded(sbx_user, destination, names, shared):
    first = hold_turn(sbx_user)
    result = start(sbx_user, "second", "-o", destination, names=names, settings=BRIEF,
                   env=elsewhere(sbx_user)).wait().expect(125 if shared else 0)
    assert ("still delivering" in result.stderr) == shared
    finish(first).expect()
    shutil.rmtree(sbx_user.out / "apart", ignore_errors=True)
    assert found(sbx_user) == all_of("first")


@pytest.mark.parametrize("first_is, second_is, text", [
    (signal.SIGCONT, None, "second"), (signal.SIGKILL, None, "second"),
    (signal.SIGCONT, signal.SIGTERM, "first")])
def test_a_run_that_waits_for_its_turn_goes_on_or_is_cancelled(sbx, first_is, second_is, text):
    first = hold_turn(sbx)
    second = start(sbx, "second", settings={"lifecycle.export": "5m"})
    wait_until(lambda: len(list(sbx.out.glob("sub/.sbx-*"))) == 2)
    if second_is:
        second.signal(second_is)
        second.wait().expect(-second_is)
    first.signal(first_is)
    finish(first)
    assert second.wait().report["delivered"] == (text == "second")
    sbx.run("reconcile").expect()
    assert found(sbx) == all_of(text)
    assert sorted(verdicts(sbx)) == [text == "second", True]


def test_many_directories_need_few_descriptors_and_still_take_turns(sbx_user):
    job = "for n in $(seq 200); do mkdir d$n; echo first > d$n/a.txt; done"
    first = suspended(sbx_user.start("--export", "*/a.txt", "--", "sh", "-c", job,
                                     fault="deliver.synced:stop",
                                     wrapper=["prlimit", "--nofile=128:"]))
    start(sbx_user, "second", "-o", "out/d99", names=["a.txt"], settings=BRIEF).wait().expect(125)
    finish(first).expect()
    assert list(found(sbx_user).values()) == ["first"] * 200


def test_a_caller_may_hold_flock_on_the_destination(sbx_user):
    plant(sbx_user)
    start(sbx_user, "new", wrapper=["flock", "out"]).wait().expect()
    assert found(sbx_user) == all_of("new")
