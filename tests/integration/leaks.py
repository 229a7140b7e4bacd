"""Finds the processes and cgroups that a test left behind."""
import contextlib
import os
import re
import resource
import secrets
from pathlib import Path

# The kernel ignores this limit, every descendant inherits it, and anyone may read it: a tag that
# survives new namespaces, a wiped environment and the death of the parent.
RLIMIT_LOCKS = 10


@contextlib.contextmanager
def tagging():
    """Tags every process that is started inside the block."""
    before = resource.getrlimit(RLIMIT_LOCKS)
    tag = 10**9 + secrets.randbelow(10**9)
    resource.setrlimit(RLIMIT_LOCKS, (tag, before[1]))
    try:
        yield tag
    finally:
        resource.setrlimit(RLIMIT_LOCKS, before)


def processes(tag):
    """{pid: name} of the living processes that carry `tag`."""
    found = {}
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if re.search(rf"Max file locks +{tag} ", Path(f"/proc/{pid}/limits").read_text()):
                name, _, rest = Path(f"/proc/{pid}/stat").read_text("latin-1").rpartition(") ")
                if pid != os.getpid() and rest[0] not in "ZX":
                    found[pid] = name.partition("(")[2]
    return found


def cgroups(attempt_ids):
    """The cgroup directories of these attempts, in every hierarchy."""
    prefixes = tuple(f"sbx-{attempt_id}" for attempt_id in attempt_ids)
    if not prefixes:
        return []
    return [Path(parent, name) for parent, names, _ in os.walk("/sys/fs/cgroup")
            for name in names if name.startswith(prefixes)]
