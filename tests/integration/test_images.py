"""Importing root filesystems, and running jobs on them."""
import os
import stat
import subprocess
import tarfile
from pathlib import Path

import pytest

import host
from harness import REPO
from supply import audit, expect_quarantine, listed, shell_root, stored, tar_of


def on(image):
    return {"runtime.image": image}


def test_a_directory_and_its_archives_are_one_image(sbx):
    root = shell_root(sbx)
    sbx.write("root/etc/shadow", "private", 0o600)
    sbx.write("root/home/someone/notes", "private")
    os.link(root / "etc/mark", root / "etc/hard-link")
    sbx.outside("tar", "-C", "root", "-czf", "root.tgz", ".").expect(0)
    root.chmod(0o700)
    result = sbx.run("image", "import", "root")
    reference = stored(result)
    assert "etc/shadow" in result.stderr
    assert stored(sbx.run("image", "import", "root.tgz")) == reference
    piped = (sbx.work / "root.tgz").read_bytes()
    assert stored(sbx.run("image", "import", "-", stdin=piped)) == reference

    job = 'read mark < /etc/hard-link; echo "$mark" /etc/sh* /usr* /hom*; read a < /etc/passwd'
    result = sbx.run("-p", "standard", "--", "sh", "-c", job, settings=on(reference)).expect(0)
    assert result.stdout == "one /etc/sh* /usr* /hom*\n"
    assert (result.report["image"], result.report["executable"]) == (reference, "/opt/shell/sh")
    assert audit(sbx, "started")[-1]["image"] == reference
    result = sbx.run("--", "sh", "-c", "echo > /etc/mark", settings=on(reference)).expect(2)
    assert "Read-only" in result.stderr


def test_programs_are_found_in_the_image_and_never_on_the_host(sbx_user):
    sbx = sbx_user
    root = shell_root(sbx)
    sbx.write("root/bin/greet", "#!/bin/sh\necho hello\n", 0o755)
    sbx.write("root/bin/plain", "text")
    sbx.write("root/bin/snake", "#!/usr/bin/python3\n", 0o755)
    (root / "bin/absolute").symlink_to("/usr/bin/true")
    (root / "bin/climbing").symlink_to("../" * 20 + "usr/bin/true")
    (root / "bin/loop").symlink_to("loop")
    sbx.write("job.sh", "#!/usr/bin/env greet\n", 0o755)
    sbx.write("own.sh", "#!/opt/shell/sh\necho own\n", 0o755)
    image = on(stored(sbx.run("image", "import", "root")))

    assert sbx.run("-p", "standard", "--", "greet", settings=image).stdout == "hello\n"
    assert sbx.run("-p", "standard", "--", "./own.sh", settings=image).stdout == "own\n"
    listed_too = image | {"process.exec": ["/bin/greet"]}
    assert sbx.run("--", "sh", "-c", "greet", settings=listed_too).stdout == "hello\n"
    for command, code in [("true", 127), ("/usr/bin/true", 127), ("absolute", 127), ("loop", 127),
                          ("climbing", 127), ("plain", 126), ("snake", 126), ("./job.sh", 126)]:
        assert "image" in sbx.run("--", command, settings=image).expect(code).stderr

    for loader in root.glob("**/ld-*"):
        loader.unlink()
    image = on(stored(sbx.run("image", "import", "root")))
    assert "loader" in sbx.run("--", "sh", settings=image).expect(126).stderr


def test_a_host_path_is_shared_within_a_directory_of_the_image(sbx_user):
    shell_root(sbx_user)
    sbx_user.write("root/usr/share/own", "")
    image = on(stored(sbx_user.run("image", "import", "root")))
    result = sbx_user.run("--ro", "/usr/share/python-wheels", "--", "sh", "-c",
                          "echo /usr/*/*; test -r /usr/share/python-wheels/pip-*", settings=image)
    assert result.expect(0).stdout == "/usr/share/own /usr/share/python-wheels\n"


def test_special_files_and_setuid_bits_stay_outside_the_store(sbx):
    sbx.write("root.tar", tar_of({
        "bin/su": {"content": "x", "mode": 0o6777},
        "bin/pipe": {"type": tarfile.FIFOTYPE},
        "dev/null": {"type": tarfile.CHRTYPE, "devmajor": 1, "devminor": 3}}))
    reference = stored(sbx.run("image", "import", "root.tar"))
    tree = Path(listed(sbx, "image")[reference]["path"])
    assert {str(path.relative_to(tree)): stat.filemode(path.lstat().st_mode)
            for path in tree.rglob("*")} == {"bin": "drwxr-xr-x", "bin/su": "-r-xr-xr-x"}


def test_an_archive_cannot_write_outside_its_tree(sbx_user):
    target = sbx_user.mkdir("target")
    link = {"type": tarfile.SYMTYPE, "linkname": str(target)}
    for escape in ({"../" * 20 + f"{target}/planted": "x"}, {"link": link, "link/planted": ""}):
        sbx_user.write("root.tar", tar_of({"bin/a": "", **escape}))
        expect_quarantine(sbx_user, "image", sbx_user.run("image", "import", "root.tar"), "failed")
    assert not list(target.iterdir())


@pytest.mark.parametrize("members, advice", [
    ({"bin/large": bytes(2 << 20)}, "raise --max-size"),
    ({"bin/bomb": bytes(40 << 20)}, "raise --max-size"),
    ({"rootfs/bin/sh": ""}, "tar -C ROOT"),
    (None, "does not look like a tar archive"),
], ids=["large", "bomb", "nested", "no archive"])
def test_a_bad_archive_is_refused(sbx_user, members, advice):
    sbx_user.write("root.tar", tar_of(members, "w:gz") if members else "text\n" * 999)
    result = sbx_user.run("image", "import", "root.tar", "--max-size", "1MiB")
    expect_quarantine(sbx_user, "image", result)
    assert advice in result.stderr


@pytest.mark.unsanitized("too slow")
@host.needs("root")
def test_a_job_runs_on_a_debootstrap_root(sbx_root):
    root = subprocess.check_output([REPO / "scripts/debian-root", "trixie"], text=True).strip()
    stored(sbx_root.run("image", "import", root, "--name", "trixie", timeout=300))
    result = sbx_root.python("""
        import getpass, platform, sqlite3
        print(platform.freedesktop_os_release()["VERSION_CODENAME"], getpass.getuser())
        """, "-p", "standard", settings=on("trixie"))
    assert result.expect(0).stdout == "trixie job\n"
