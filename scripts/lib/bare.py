"""Run a command as if only these packages were installed: bare.py ENTRY... -- COMMAND...

The entries are those of packages.sh. In a mount namespace of the command's own, every package that
neither they nor Debian's base system depend on is gone from /usr and from dpkg's database, and
nothing can be installed. This needs root.
"""
import ctypes
import os
import re
import stat
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path

DPKG = Path("/var/lib/dpkg")
CLONE_NEWNS = 0x20000
# What was installed without dpkg would stand in for a missing package.
LOCAL = ("/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/include")


class Package:
    def __init__(self, stanza: str) -> None:
        self.stanza = stanza
        self.fields = dict(re.findall(r"(?m)^([\w-]+): (.*)", stanza))
        self.name = self.fields["Package"]

    def relations(self, *fields: str) -> list[list[str]]:
        """Each is a list of alternatives, without versions and architectures."""
        return [re.findall(r"(?:^|\|) *([\w.+-]+)", relation) for field in fields
                for relation in self.fields.get(field, "").split(",") if relation]

    def is_base(self) -> bool:
        return (self.fields.get("Essential") == "yes" or self.fields.get("Priority") == "required"
                or self.name == "apt")

    def files(self) -> set[str]:
        names = (self.name, f"{self.name}:{self.fields['Architecture']}")
        lists = (DPKG / f"info/{name}.list" for name in names)
        return {merged(os.fsdecode(line)) for path in lists if path.exists()
                for line in path.read_bytes().splitlines()}


@cache
def real_directory(path: str) -> str:
    return os.path.realpath(path)


def merged(path: str) -> str:
    """dpkg knows /usr/bin/sh as /bin/sh."""
    directory, name = os.path.split(path)
    return os.path.join(real_directory(directory), name)


def installed() -> list[Package]:
    packages = map(Package, (DPKG / "status").read_text().strip().split("\n\n"))
    return [package for package in packages if package.fields["Status"].endswith(" installed")]


def needed(packages: list[Package], entries: list[str]) -> set[Package]:
    providers = defaultdict(list)
    for package in packages:
        for name, in [[package.name], *package.relations("Provides")]:
            providers[name].append(package)

    def chosen(alternatives: list[str]) -> list[Package]:
        return next((providers[name] for name in alternatives if providers[name]), [])

    pending = [package for package in packages if package.is_base()]
    for entry in entries:
        path, _, names = entry.rpartition("=")
        pending += chosen(names.split("|")) or [
            package for package in packages if path and merged(path) in package.files()]
    found: set[Package] = set()
    while pending:
        if (package := pending.pop()) not in found:
            found.add(package)
            for alternatives in package.relations("Depends", "Pre-Depends"):
                pending += chosen(alternatives)
    return found


def files_of(packages: Iterable[Package]) -> set[str]:
    return {path for package in packages for path in package.files() if path.startswith("/usr/")}


def white_out(paths: set[str], layer: Path) -> None:
    for path in map(Path, paths):
        if not any(str(parent) in paths for parent in path.parents):
            whiteout = layer / path.relative_to("/usr")
            whiteout.parent.mkdir(parents=True, exist_ok=True)
            os.mknod(whiteout, stat.S_IFCHR)


def mount(*arguments: str | Path) -> None:
    subprocess.run(["mount", "--no-mtab", *arguments], check=True)


def hide_all_but(entries: list[str]) -> None:
    packages = installed()
    kept = needed(packages, entries)
    hidden = files_of(set(packages) - kept) - files_of(kept)
    hidden.update(str(path) for directory in LOCAL for path in Path(directory).glob("*"))

    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNS) != 0:
        sys.exit(f"bare.py: cannot make a mount namespace: {os.strerror(ctypes.get_errno())}")
    mount("--make-rprivate", "/")
    with tempfile.TemporaryDirectory() as directory:
        mount("-t", "tmpfs", "bare", directory)
        upper, work, status = (Path(directory, name) for name in ("upper", "work", "status"))
        umask = os.umask(0o022)
        upper.mkdir()
        work.mkdir()
        white_out(hidden, upper)
        status.write_text("".join(f"{it.stanza}\n\n" for it in packages if it in kept))
        os.umask(umask)
        mount("--rbind", "-o", "ro", DPKG, DPKG)
        mount("--bind", "-o", "ro", status, DPKG / "status")
        mount("-t", "overlay", "-o", f"lowerdir=/usr,upperdir={upper},workdir={work}", "bare",
              "/usr")
        subprocess.run(["umount", "--no-mtab", "--lazy", directory], check=True)


def main() -> None:
    split = sys.argv.index("--")
    hide_all_but(sys.argv[1:split])
    os.environ["PATH"] = "/usr/bin:/bin:/usr/sbin:/sbin"
    os.execvp(sys.argv[split + 1], sys.argv[split + 1:])


if __name__ == "__main__":
    main()
