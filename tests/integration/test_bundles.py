"""Building Python and Node bundles, and running jobs on them."""
import json
import os
import shutil
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import wait_until
from supply import (audit, expect_quarantine, listed, package_lock, pin, sha256, stored, tarball,
                    wheel)

PYTHON_BUILD = ("bundle", "build", "--lock", "requirements.txt", "--from", "wheels")
NODE_BUILD = ("bundle", "build", "--lock", "package-lock.json", "--from", "tarballs")

PYTHON_EXTENSION = """
extern "C" void* PyModule_Create2(void*, int);
extern "C" int PyModule_AddIntConstant(void*, const char*, long);
static struct { long head[5]; const char* name; const char* doc; long size; void* rest[5]; }
    definition = {{1}, "native", nullptr, -1, {}};
extern "C" void* PyInit_native() {
  void* module = PyModule_Create2(&definition, 3);
  PyModule_AddIntConstant(module, "answer", 42);
  return module;
}"""
NODE_ADDON = """
extern "C" int napi_create_int32(void*, int, void**);
extern "C" void* napi_register_module_v1(void* env, void*) {
  void* value;
  napi_create_int32(env, 42, &value);
  return value;
}"""


def shared_object(source, tmp_path):
    subprocess.run(["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", tmp_path / "native.so"],
                   input=source.encode(), check=True)
    return (tmp_path / "native.so").read_bytes()


def demo_wheel(sbx):
    return wheel(sbx, "demo", {"demo.py": "def main():\n    print('demo ran')\n",
                               "demo-1.0.data/scripts/tool": "#!python\nprint('tool ran')\n"},
                 entry_points="Demo = demo:main")


def test_a_real_wheel_and_a_native_extension_run_unchanged(sbx, tmp_path):
    real = next(Path("/usr/share/python-wheels").glob("setuptools-*.whl"))
    real = sbx.copy(real, f"wheels/{real.name}")
    platform = sysconfig.get_platform().replace("-", "_")
    native = wheel(sbx, "Native_Ext", {"native.abi3.so": shared_object(PYTHON_EXTENSION, tmp_path),
                                       "native.pth": "import sys; sys.pth_was_read = True\n"},
                   tag=f"cp38-abi3-{platform}")
    foreign = wheel(sbx, "Native_Ext", {"native.pyd": ""}, tag="cp38-abi3-win_amd64")
    lock = sbx.write("requirements.txt", (
        "\ufeff# made by pip-compile\n--index-url https://index.example/simple\n\n" + pin(real)
        + f"    # via -r requirements.in\nnative.ext[fast]==1.0.0 ; python_version >= '3' \\\n"
        f"    --hash=sha256:{sha256(foreign)} \\\n    --hash=sha256:{sha256(native)}\n"
        f"colorama==0.4.6 ; sys_platform == 'win32' --hash=sha256:{'0' * 64}\n"
    ).replace("\n", "\r\n"))
    reference = stored(sbx.run(*PYTHON_BUILD))

    job = """
        import native, os, setuptools, sys
        print(setuptools.__file__, native.answer, sys.pth_was_read)
        print(bool(os.statvfs("/site-packages").f_flag & os.ST_RDONLY))"""
    result = sbx.python(job, "-p", "standard", "--bundle", reference).expect(0)
    assert result.stdout == "/site-packages/setuptools/__init__.py 42 True\nTrue\n"
    assert (result.report["bundle"], result.report["image"]) == (reference, None)
    assert audit(sbx, "started")[-1]["bundle"] == reference
    assert "No module named 'native'" in sbx.python(job).expect(1).stderr

    sbom = sbx.run("bundle", "sbom", reference).expect(0).json()
    assert sbom["bomFormat"] == "CycloneDX"
    assert [(it["purl"], it["hashes"][0]["content"]) for it in sbom["components"]] == [
        ("pkg:pypi/native-ext@1.0", sha256(native)),
        (f"pkg:pypi/setuptools@{real.name.split('-')[1]}", sha256(real))]
    assert listed(sbx, "bundle")[reference]["manifest"]["lock_sha256"] == sha256(lock)


def test_the_reference_depends_on_no_caller_directory_umask_or_interpreter_path(make_caller):
    first, second = make_caller(os.geteuid()), make_caller()
    for sbx in (first, second):
        sbx.write("requirements.txt", pin(demo_wheel(sbx)))
    wheel(second, "unrelated", {"unrelated.py": ""})
    second.outside("python3", "-m", "venv", "--without-pip", "--system-site-packages", "v").expect()
    reference = stored(first.run(*PYTHON_BUILD))
    assert stored(second.run(*PYTHON_BUILD, "--python", "v/bin/python", "--name", "demo",
                             umask=0o077)) == reference

    by_profile = {"runtime.bundle": "demo"}
    assert second.run("-p", "standard", "--", "Demo", settings=by_profile).stdout == "demo ran\n"
    assert second.run("--", "sh", "-c", "tool", settings=by_profile).stdout == "tool ran\n"
    result = second.python("import os; print(os.environ['PYTHONPATH'])", "--bundle", "demo",
                           "--env", "PYTHONPATH=/in")
    assert result.stdout == "/in:/site-packages\n"

    second.run("bundle", "revoke", "demo").expect(0)
    assert "revoked" in second.run("--bundle", reference, "--", "true").expect(125).stderr


@pytest.mark.parametrize("lock, words", [
    (None, ["requirements.txt", "No such file"]),
    ("", ["pins no package"]),
    ("demo>=1.0 --hash=sha256:HASH", ["requirements.txt:1", "demo>=1.0", "unpinned"]),
    ("\n\ndemo==1.0", ["requirements.txt:3", "demo", "no --hash"]),
    (f"demo==1.0 --hash=sha256:{'0' * 64}", ["demo==1.0", "hash mismatch", "demo-1.0-py3"]),
    ("demo==2.0 --hash=sha256:HASH", ["demo==2.0", "no wheel"]),
])
def test_a_bad_python_lock_is_refused_before_anything_is_unpacked(sbx_user, lock, words):
    digest = sha256(demo_wheel(sbx_user))
    if lock is not None:
        sbx_user.write("requirements.txt", lock.replace("HASH", digest))
    expect_quarantine(sbx_user, "bundle", sbx_user.run(*PYTHON_BUILD), *words)
    assert audit(sbx_user, "started") == []


def test_a_wheel_that_is_swapped_after_its_check_is_refused(sbx_user):
    path = demo_wheel(sbx_user)
    sbx_user.write("requirements.txt", pin(path))
    build = sbx_user.start(*PYTHON_BUILD, fault="store.install:stop")
    wait_until(lambda: ") T " in Path(f"/proc/{build.pid}/stat").read_text(), "the build to stop")
    path.write_bytes(path.read_bytes().replace(b"demo ran", b"evil ran"))
    build.signal(signal.SIGCONT)
    expect_quarantine(sbx_user, "bundle", build.wait(), "changed after it was checked")


def installed_semver():
    """A real package: npm's own, or Debian's."""
    own = Path(shutil.which("npm", path="/usr/bin")).resolve().parents[1] / "node_modules/semver"
    root = own if own.is_dir() else Path("/usr/share/nodejs/semver")
    return {str(path.relative_to(root)): path.read_bytes()
            for path in root.rglob("*") if path.is_file()}


def test_node_finds_a_bundle_by_require_and_by_import(make_caller, tmp_path):
    sbx, other = make_caller(os.geteuid()), make_caller()
    semver = installed_semver()
    version = json.loads(semver["package.json"])["version"]
    absent = {"version": "1.0.0", "optional": True, "integrity": f"sha512-{'A' * 86}=="}
    package_lock(sbx, {
        "semver": tarball(sbx, "semver", semver, version),
        "@demo/esm": tarball(sbx, "@demo/esm", {"i.js": "export {default} from 'leaf';"},
                             type="module", main="i.js", dependencies={"leaf": "^2"}),
        "@demo/esm/node_modules/leaf": tarball(sbx, "leaf", {"index.js": "module.exports = 2"},
                                               "2.0.0"),
        "leaf": tarball(sbx, "leaf", {"index.js": "module.exports = 1"}),
        "alias": tarball(sbx, "leaf", {"index.js": "module.exports = 3"}, "3.0.0-rc.1")
        | {"name": "leaf"},
        "addon": tarball(sbx, "addon", {"index.node": shared_object(NODE_ADDON, tmp_path)},
                         scripts={"install": "touch script-ran"}) | {"hasInstallScript": True},
        "packed": tarball(sbx, "packed", {
            "index.js": "module.exports = require('inner')",
            "node_modules/inner/package.json": '{"name": "inner", "version": "1.0.0"}',
            "node_modules/inner/index.js": "module.exports = 4"},
            dependencies={"inner": "1"}, bundleDependencies=["inner"]),
        "packed/node_modules/inner": {"version": "1.0.0", "inBundle": True},
        "tool": tarball(sbx, "tool", {"cli.js": "#!/usr/bin/env node\nconsole.log('tool ran')"},
                        bin={"tool": "cli.js"}) | {"dev": True},
        "mac-only": absent | {"os": ["darwin"]},
        "not-fetched": absent,
    })
    build = sbx.run(*NODE_BUILD)
    reference = stored(build)
    assert "not-fetched" in build.stderr and "mac-only" not in build.stderr

    sbx.write("job.mjs", """
        import semver from 'semver'; import nested from '@demo/esm';
        import {createRequire} from 'module'; const require = createRequire('/scratch/');
        console.log(semver.inc('1.2.3', 'minor'), nested, ...['leaf', 'alias', 'packed', 'addon']
            .map(name => require(name)), require('fs').readdirSync('/node_modules/addon').length);
        """)
    run = ("-p", "standard", "--bundle", reference, "--")
    assert sbx.run(*run, "node", "job.mjs").expect(0).stdout == "1.3.0 2 1 3 4 42 2\n"
    assert sbx.run(*run, "tool").expect(0).stdout == "tool ran\n"
    sbom = sbx.run("bundle", "sbom", reference).expect(0).json()
    assert "pkg:npm/%40demo/esm@1.0.0" in [component["purl"] for component in sbom["components"]]

    other.copy(sbx.work / "package-lock.json")
    for path in (sbx.work / "tarballs").iterdir():
        other.copy(path, f"tarballs/renamed-{path.name}")
    assert stored(other.run(*NODE_BUILD)) == reference
    (other.work / "tarballs/renamed-tool-1.0.0.tgz").unlink()
    assert "--omit-dev" in other.run(*NODE_BUILD).expect(125).stderr
    lean = stored(other.run(*NODE_BUILD, "--omit-dev"))
    other.run("--bundle", lean, "--", "tool").expect(127)


@pytest.mark.parametrize("change, words", [
    ({"integrity": f"sha512-{'A' * 86}=="}, ["leaf@1.0.0", "hash mismatch"]),
    ({"integrity": f"sha512-{'A' * 86}==", "optional": True}, ["leaf@1.0.0", "hash mismatch"]),
    ({"integrity": f"sha1-{'A' * 27}="}, ["node_modules/leaf", "unpinned"]),
    ({"link": True}, ["node_modules/leaf", "unpinned"]),
])
def test_a_bad_node_lock_is_refused_before_anything_is_unpacked(sbx_user, change, words):
    package_lock(sbx_user, {"leaf": tarball(sbx_user, "leaf", {"index.js": ""}) | change}, 2)
    expect_quarantine(sbx_user, "bundle", sbx_user.run(*NODE_BUILD), *words)
    assert audit(sbx_user, "started") == []


def test_an_unknown_bundle_is_refused_and_a_run_without_one_never_opens_the_store(sbx_user):
    sbx_user.run("--", "true").expect(0)
    assert not (sbx_user.state / "store").exists()
    for wanted in ("sha256:" + "0" * 64, "sha256:00", "../../x", "nothing"):
        result = sbx_user.run("--bundle", wanted, "--", "true").expect(125)
        assert wanted in result.stderr and result.report["workload_outcome"] == "START_FAILURE"


def test_a_wheel_can_neither_hide_from_the_sbom_nor_pose_as_the_interpreter(sbx_user):
    sly = wheel(sbx_user, "sly", {"sly-1.0.data/purelib/sly-1.0.dist-info/WHEEL": "other",
                                  "sly-1.0.data/scripts/python3": "#!/bin/sh\necho posed\n",
                                  "sitecustomize.py": "pass",
                                  "sly.pth": "import sys; sys.pth_was_read = True\n"})
    sbx_user.write("requirements.txt", pin(sly))
    reference = stored(sbx_user.run(*PYTHON_BUILD))
    components = sbx_user.run("bundle", "sbom", reference).json()["components"]
    assert [component["purl"] for component in components] == ["pkg:pypi/sly@1.0"]
    result = sbx_user.python("import sys; print(sys.pth_was_read)", "--bundle", reference)
    assert result.stdout == "True\n"


def test_a_corrupt_optional_tarball_is_refused_not_left_out(sbx_user):
    entry = tarball(sbx_user, "@s/b", {"index.js": ""}) | {"optional": True}
    (sbx_user.work / "tarballs/s-b-1.0.0.tgz").unlink()
    sbx_user.write("tarballs/b-1.0.0.tgz", "corrupt")
    package_lock(sbx_user, {"@s/b": entry})
    assert "hash mismatch" in sbx_user.run(*NODE_BUILD).expect(125).stderr
