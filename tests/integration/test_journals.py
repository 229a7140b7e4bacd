"""Journals that are damaged, and the way out."""
import os
import re
import signal

import pytest

from records import abandon, hold_slot, only_journal, records, states

ONE_SLOT = {"lifecycle.slots": 1, "lifecycle.when_busy": "refuse"}


def in_its_place(make):
    def damage(path):
        path.unlink()
        make(path)
    return damage


def appending(text):
    return lambda path: path.write_bytes(path.read_bytes() + text)


def of_nuls(path):
    os.truncate(path, 0)
    os.truncate(path, 200 << 20)


DAMAGE = {
    "noise": lambda path: path.write_bytes(bytes(range(1, 256)) * 9),
    "wrong type": appending(b'{"process": "init", "pid": "x"}\n'),
    "broken line": appending(b'{"process": "init", #id": 1}\n'),
    "deep": appending(b'{"cgroups": ' + b"[" * 1_000_000 + b"\n"),
    "headless": lambda path: path.write_text(path.read_text().partition("\n")[2]),
    "only NULs": of_nuls,
    "NULs after": lambda path: os.truncate(path, 200 << 20),
    "directory": in_its_place(lambda path: (path / "inner").mkdir(parents=True)),
    "FIFO": in_its_place(os.mkfifo),
    "link": in_its_place(lambda path: path.symlink_to("../audit.jsonl")),
    "dangling link": in_its_place(lambda path: path.symlink_to("nowhere")),
}


@pytest.mark.unsanitized("it limits the address space")
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_holds_one_slot_until_it_is_discarded(sbx_user, damage):
    abandon(sbx_user)
    DAMAGE[damage](only_journal(sbx_user))
    assert "--discard" in sbx_user.run("status").expect().stdout
    assert "--discard" in sbx_user.run("--", "true").expect().stderr
    assert "reconcile" in sbx_user.run("--", "true", settings=ONE_SLOT).expect(120).stderr
    said = sbx_user.run("reconcile", wrapper=["prlimit", f"--as={64 << 20}"]).expect(121).stdout
    sbx_user.run(*re.search("`sbx-exec (.*)`", said)[1].split()).expect()
    assert states(sbx_user) == []
    last = records(sbx_user)[-1]
    assert (last["discarded"], last["cleanup_outcome"], last["stop_proved"],
            last["delivered"]) == (True, "FAILED", False, None)
    sbx_user.run("--", "true", settings=ONE_SLOT).expect()
    sbx_user.run("audit", "verify").expect()


def test_a_strangers_unreadable_journal_blocks_no_run(sbx_root, sbx_user):
    abandon(sbx_user)
    journal = only_journal(sbx_user)
    os.chown(journal, sbx_root.uid, sbx_root.gid)
    assert "Permission denied" in sbx_user.run("--", "true").expect().stderr
    sbx_user.run("reconcile", "--discard", journal.name.partition(".")[0]).expect()
    assert states(sbx_user) == []


def test_a_journal_without_permissions_is_still_its_launchers(sbx_user):
    job = hold_slot(sbx_user)
    journal = only_journal(sbx_user)
    journal.chmod(0)
    sbx_user.run("--", "true").expect()
    sbx_user.run("reconcile", "--discard", journal.name.partition(".")[0]).expect(125)
    assert states(sbx_user) == ["RUNNING"]
    job.signal(signal.SIGKILL)
    job.process.wait()
    journal.chmod(0)
    sbx_user.run("reconcile").expect()
    assert states(sbx_user) == []


@pytest.mark.parametrize("tail", [b'{"process":"in', bytes(300)])
def test_what_a_full_disk_or_a_power_cut_leaves_is_no_damage(sbx_user, tail):
    abandon(sbx_user)
    appending(tail)(only_journal(sbx_user))
    os.utime(only_journal(sbx_user), (0, 0))
    sbx_user.run("reconcile").expect()
    assert records(sbx_user)[-1]["cleanup_outcome"] == "VERIFIED"
