"""The same command under bubblewrap and rootless runc, with like namespaces and mounts."""
import json
import os
import shutil
from pathlib import Path

from timing import Command

LINKS = [name for name in ("bin", "sbin", "lib", "lib64") if os.path.islink(f"/{name}")]
BINDS = [path for path in ("/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts")
         if os.path.exists(path)]


def program(name: str) -> str:
    path = shutil.which(name, path="/usr/bin:/usr/sbin")
    if path is None:
        raise SystemExit(f"{name} is not installed; scripts/bench installs it")
    return path


def bubblewrap(command: Command, out: Command = ("--tmpfs", "/out")) -> Command:
    """Namespaces and mounts only: no filter, limits, journal or export."""
    words = [program("bwrap"), "--unshare-all", "--unshare-user", "--die-with-parent",
             "--new-session", "--clearenv", "--uid", "10001", "--gid", "10001"]
    for path in BINDS:
        words += ["--ro-bind", path, path]
    for name in LINKS:
        words += ["--symlink", f"usr/{name}", f"/{name}"]
    return [*words, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/scratch",
            *out, "--remount-ro", "/", "--chdir", "/out", "--", *command]


def runc(command: Command, bundle: Path) -> Command:
    (bundle / "root").mkdir(parents=True)
    for name in LINKS:
        (bundle / "root" / name).symlink_to(f"usr/{name}")
    mounts: list[dict[str, object]] = [{"destination": "/proc", "type": "proc", "source": "proc"}]
    mounts += [{"destination": path, "type": "tmpfs", "source": "tmpfs"}
               for path in ("/dev", "/tmp", "/scratch", "/out")]
    mounts += [{"destination": path, "source": path, "options": ["rbind", "ro"]} for path in BINDS]
    kinds = ("user", "mount", "pid", "network", "ipc", "uts", "cgroup")
    (bundle / "config.json").write_text(json.dumps({
        "ociVersion": "1.0.2",
        "process": {"user": {"uid": 0, "gid": 0}, "args": list(command), "cwd": "/out"},
        "root": {"path": "root", "readonly": True},
        "mounts": mounts,
        "linux": {
            "namespaces": [{"type": kind} for kind in kinds],
            "uidMappings": [{"containerID": 0, "hostID": os.geteuid(), "size": 1}],
            "gidMappings": [{"containerID": 0, "hostID": os.getegid(), "size": 1}],
        },
    }))
    return [program("runc"), "--root", str(bundle / "state"), "run", "-b", str(bundle), "bench"]
