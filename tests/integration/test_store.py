"""What bundles and images share: names, revocation, tampering, signatures, gc and kills.

Images stand in for both, since importing a directory starts no installer.
"""
import os
import signal
from pathlib import Path

import pytest

from harness import wait_until
from supply import audit, listed, shell_root, stored

PRINT_MARK = 'read mark < /etc/mark; echo "$mark"'


def imported(sbx, mark="one", *options):
    if not (sbx.work / mark).exists():
        shell_root(sbx, mark, mark)
    return stored(sbx.run("image", "import", mark, *options))


def start_on(sbx, image, script=PRINT_MARK, settings=None, **options):
    return sbx.start("--", "sh", "-c", script,
                     settings={"runtime.image": image} | (settings or {}), **options)


def run_on(sbx, image, **options):
    return start_on(sbx, image, **options).wait()


def test_a_name_rolls_forward_and_back(sbx_user):
    sbx = sbx_user
    one = imported(sbx, "one", "--name", "live")
    two = imported(sbx, "two")
    assert f"image name live {one}" in sbx.run("image", "name", "live", two).expect(0).stderr
    assert run_on(sbx, "live").stdout == "two\n"
    sbx.run("image", "name", "live", one).expect(0)
    result = run_on(sbx, "live")
    assert (result.stdout, result.report["image"]) == ("one\n", one)
    assert [(it["earlier"], it["reference"]) for it in audit(sbx, "named")] == [
        ("", one), (one, two), (two, one)]
    assert [listed(sbx, "image")[it]["names"] for it in (one, two)] == [["live"], []]
    sbx.run("image", "name", "../live", one).expect(125)
    sbx.run("--bundle", one, "--", "true").expect(125)


def test_revocation_outlives_the_object(sbx_user):
    sbx = sbx_user
    reference = imported(sbx)
    run_on(sbx, reference).expect(0)
    sbx.run("image", "revoke", reference, "--reason", "a flaw").expect(0)
    result = run_on(sbx, reference).expect(125)
    assert result.stdout == "" and "revoked (a flaw)" in result.stderr
    assert audit(sbx, "launch_refused")[0]["attempt_id"] == result.report["attempt_id"]
    assert listed(sbx, "image")[reference]["revoked"]
    sbx.run("image", "verify", reference).expect(125)
    sbx.run("image", "name", "live", reference).expect(125)
    sbx.run("gc").expect(0)
    assert "revoked" in sbx.run("image", "import", "one").expect(125).stderr
    sbx.run("audit", "verify").expect(0)


def test_a_run_that_waited_for_its_slot_sees_a_revocation(sbx_user):
    reference = imported(sbx_user)
    holder = sbx_user.start("--", "sh", "-c", "echo up; sleep 100").wait_for("up")
    waiter = start_on(sbx_user, reference, settings={"lifecycle.slots": 1})
    waiter.wait_for("waiting", "stderr")
    sbx_user.run("image", "revoke", reference).expect(0)
    holder.signal(signal.SIGTERM)
    assert "revoked" in waiter.wait().expect(125).stderr


def rewrite_unseen(tree):
    """The same inode, size, mode and mtime."""
    path = tree / "etc/mark"
    before = path.stat()
    path.chmod(0o644)
    path.write_text("bad\n")
    path.chmod(before.st_mode)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


TAMPERINGS = {
    "rewritten": rewrite_unseen,
    "added": lambda tree: (tree / "etc/more").touch(),
    "added at the top": lambda tree: (tree / "more").touch(),
    "removed": lambda tree: (tree / "etc/mark").unlink(),
    "made setuid": lambda tree: (tree / "opt/shell/sh").chmod(0o4555),
    "manifest": lambda tree: (tree / "../manifest.json").write_text("{}"),
    "seal": lambda tree: os.truncate(tree / "../seal", 19),
}


@pytest.mark.parametrize("how", TAMPERINGS)
def test_a_changed_tree_is_refused_until_it_is_stored_again(sbx_user, how):
    sbx = sbx_user
    reference = imported(sbx)
    sbx.run("image", "verify").expect(0)
    TAMPERINGS[how](Path(listed(sbx, "image")[reference]["path"]))
    assert "changed after it was stored" in run_on(sbx, reference).expect(125).stderr
    assert [it["ok"] for it in sbx.run("image", "verify", "--json").expect(125).json()] == [False]
    assert imported(sbx) == reference
    assert run_on(sbx, reference).stdout == "one\n"


def test_verify_reads_the_content(sbx_user):
    reference = imported(sbx_user)
    rewrite_unseen(Path(listed(sbx_user, "image")[reference]["path"]))
    assert "content" in sbx_user.run("image", "verify", reference).expect(125).stderr


def test_gc_keeps_what_is_named_or_in_use(sbx):
    named, used, loose = imported(sbx, "one", "--name", "kept"), *(imported(sbx, m) for m in "ab")
    reader, writer = os.pipe()
    job = start_on(sbx, used, "echo up; read wait", stdin=reader).wait_for("up")
    assert sbx.run("gc", "--json").expect(0).json()["removed"] == [f"image {loose}"]
    assert set(listed(sbx, "image")) == {named, used}

    job.signal(signal.SIGKILL)
    job.wait()
    sbx.run("image", "name", "kept", "--remove").expect(0)
    wait_until(lambda: sbx.run("gc").code == 0 and not listed(sbx, "image"), "gc to take both")
    assert not list(sbx.state.glob("store/v1/image/*/*"))
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("step", ["store.install", "launcher.release", "audit.delivering",
                                  "store.unpack", "store.seal", "store.publish"])
def test_a_killed_preparation_leaves_nothing_usable(sbx_user, step):
    sbx = sbx_user
    shell_root(sbx, "one")
    sbx.run("image", "import", "one", "--name", "live", fault=f"{step}:kill").expect(-9)
    assert listed(sbx, "image") == {}
    run_on(sbx, "live").expect(125)
    wait_until(lambda: sbx.run("gc").code == 0 and not list(sbx.state.glob("store/v1/image/*/*")))
    assert run_on(sbx, imported(sbx)).stdout == "one\n"


def test_concurrent_preparations_agree(sbx_user):
    shell_root(sbx_user, "one")
    imports = [sbx_user.start("image", "import", "one", "--name", f"n{it}") for it in range(4)]
    collections = [sbx_user.start("gc") for _ in range(2)]
    (reference,) = {stored(running.wait()) for running in imports}
    assert [running.wait().code for running in collections] == [0, 0]
    assert listed(sbx_user, "image")[reference]["names"] == ["n0", "n1", "n2", "n3"]
    sbx_user.run("image", "verify").expect(0)


@pytest.mark.parametrize("form", [[], ["-l"]], ids=["prehashed", "legacy"])
def test_a_profile_can_demand_a_trusted_signature(sbx_user, form):
    sbx = sbx_user
    signed, other = imported(sbx, "one"), imported(sbx, "two")
    demand = {"runtime.require_signature": True}
    assert "signature" in run_on(sbx, signed, settings=demand).expect(125).stderr

    sbx.outside("minisign", "-G", "-W", "-p", "key.pub", "-s", "key").expect(0)
    sbx.write("manifest", sbx.run("image", "manifest", signed).expect(0).stdout_bytes)
    sbx.outside("minisign", "-S", *form, "-s", "key", "-m", "manifest").expect(0)
    sbx.copy(sbx.work / "key.pub", "sbx-exec/trusted-keys/key.pub")
    relative = {"XDG_CONFIG_HOME": "."}
    result = sbx.run("image", "sign", signed, "manifest.minisig", env=relative).expect(125)
    assert "not trusted" in result.stderr

    key = sbx.copy(sbx.work / "key.pub", sbx.config / "sbx-exec/trusted-keys/key.pub")
    text = (sbx.work / "manifest.minisig").read_text()
    sbx.write("edited.minisig", text.replace("timestamp:", "timestamp:1"))
    for image, file in [(other, "manifest.minisig"), (signed, "edited.minisig"), (signed, "key")]:
        sbx.run("image", "sign", image, file).expect(125)
    sbx.run("image", "sign", signed, "manifest.minisig").expect(0)
    assert run_on(sbx, signed, settings=demand).stdout == "one\n"

    rewrite_unseen(Path(listed(sbx, "image")[signed]["path"]))
    assert run_on(sbx, imported(sbx, "one"), settings=demand).stdout == "one\n"

    paths = {key: Path(it["path"]).parent for key, it in listed(sbx, "image").items()}
    sbx.write(paths[other] / "signatures/planted.minisig", text)
    assert "something else" in run_on(sbx, other, settings=demand).expect(125).stderr
    key.unlink()
    assert "not trusted" in run_on(sbx, signed, settings=demand).expect(125).stderr
