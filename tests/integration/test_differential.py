"""The same command on the same tree, outside and inside: the same output, and the same files."""
import os
import random

import pytest

# Left to the job, a program may choose to differ by these.
SURROUNDINGS = {"TZ": "UTC", "PYTHONDONTWRITEBYTECODE": "1"}
LISTING = """find . -mindepth 1 -path ./.git -prune -o -printf '%y %m %p -> %l\\0' | sort -z
    find . -path ./.git -prune -o -type f -print0 | sort -z | xargs -0 -r sha256sum"""
GIT = "git -c user.name=test -c user.email=test@example.org"

PROJECT = {
    "README.md": "# Title\n\nTODO: write\n",
    "data.csv": "name,amount\nb,2\na,1\n",
    ".hidden": "TODO: hidden\n",
    "with space/naïve ☃.txt": "TODO: odd\n",
    "run.sh": '#!/bin/sh\necho "$0" > "$(dirname "$(realpath "$0")")/ran.txt"\n',
    "Makefile": "all: old.txt new.txt\n%.txt: data.csv\n\tsort $< > $@\n",
    "old.txt": "stale\n",
    "new.txt": "fresh\n",
    "main.c": '#include <stdio.h>\n#include "lib/answer.h"\nint main() { printf("%d", ANSWER); }\n',
    "lib/answer.h": "#define ANSWER 42\n",
    "lib/index.js": "module.exports = 42;\n",
    "A.java": "class A { public static void main(String[] a) { System.out.print(42); } }\n",
    "tests/test_a.py": "import pathlib\ndef test_a():\n"
                       "    (pathlib.Path(__file__).resolve().parent / 'x.txt').write_text('x')\n",
    "tests/a.test.js": "require('node:test')('a', () => require('assert').equal("
                       "require('../lib'), 42));\n",
    "node_modules/x/lib.js": "console.log('from lib');\n",
    "node_modules/x/bin/x.js": "#!/usr/bin/node\nrequire('../lib');\n",
    "package.json": '{"name": "p", "version": "1.0.0", "scripts": {"test": "x"}}\n',
    "fix.patch": "--- a/README.md\n+++ b/README.md\n@@ -1,2 +1,2 @@\n-# Title\n+# Better\n \n",
}

COMMANDS = {
    "find files": "find . -path ./.git -prune -o -type f -printf '%p %s %m %T@\\n' | sort",
    "find links": "find . -type l | sort; find . -empty -type d -not -path './.git/*'",
    "find newer": "find . -maxdepth 1 -type f -newer data.csv",
    "grep": "grep -r --exclude-dir=.git TODO . | sort",
    "ls": "ls -lgo --time-style=full-iso *.csv *.sh node_modules/.bin/x",
    "stat": "stat -c '%n %F %a %Y %h' data.csv run.sh latest; stat -c '%n %F %a %Y' empty lib",
    "du": "du -b data.csv lib/*; du --inodes -s lib node_modules",
    "tar": "tar cf x.tar --sort=name --owner=0 --group=0 data.csv lib empty latest; tar tvf x.tar",
    "untar": "tar cf - lib | tar xf - -C empty; diff -r lib empty/lib; ls empty",
    "gzip": "gzip data.csv; gzip -lv data.csv.gz",
    "zip": "zip -qyX x.zip data.csv latest; unzip -p x.zip data.csv",
    "cp": "cp -a node_modules copy; copy/.bin/x; stat -c %Y copy/x/lib.js",
    "mv and rm": "mv lib library; rm -r tests; rmdir empty; ls",
    "rsync": "rsync -ai lib node_modules/x mirror/ | sort; rsync -ai lib mirror/ | wc -l",
    "sed": "sed -i s/TODO/DONE/ README.md; cat README.md",
    "sort": "sort -o data.csv data.csv; cat latest",
    "append": "echo c,3 >> latest; cat data.csv",
    "patch": "patch -p1 < fix.patch",
    "chmod": "chmod -x run.sh; ./run.sh 2>/dev/null || echo $?",
    "script": "./run.sh; cat ran.txt",
    "realpath": "realpath --relative-to=. data.csv latest node_modules/.bin/x",
    "git status": "echo more >> README.md; git status --short; git diff",
    "git commit": f"git mv data.csv moved.csv; {GIT} commit -qm moved; git log --format=%s --stat",
    "git stash": f"rm README.md; {GIT} stash -q; git status --short; git fsck; ls",
    "make": "make; make -q; cat old.txt new.txt",
    "gcc": "gcc -o main main.c && ./main",
    "javac": "javac A.java && java -cp . A",
    "sqlite3 read": "sqlite3 wal.db 'pragma journal_mode; select * from t'",
    "sqlite3 write": "sqlite3 wal.db 'insert into t values (2); select sum(n) from t'",
    "pytest": "python3 -m pytest -q -p no:cacheprovider tests | sed 's/ in .*//'",
    "python": "python3 -c 'import os; print(sorted(e.name for e in os.scandir() "
              "if e.is_file(follow_symlinks=False)))'",
    "node test": "node --test tests/a.test.js | grep -E '^(# (pass|fail)|ok)'",
    "node link": "node_modules/.bin/x",
    "npm": "npm --no-update-notifier --silent test",
}


def regular_files(top):
    """Those that a glob can export."""
    names = (path.relative_to(top) for path in top.rglob("*")
             if path.is_file() and not path.is_symlink())
    return {name: (top / name).read_bytes() for name in names
            if not any(part.startswith(".") for part in name.parts)}


def compare(sbx, script):
    """Returns what `script` printed, which is the same on both sides, as are the files."""
    sbx.outside("cp", "-a", "tree", "twin").expect()
    before = regular_files(sbx.work / "tree")
    command = ("sh", "-ec", f"{script}\necho ---\n{LISTING}")
    outside = sbx.outside(*command, cwd="twin", env=SURROUNDINGS, umask=0o022).expect()
    inside = sbx.run("-q", "--in", ".:.", "--export", "**", "--set", "export.unlisted=ignore",
                     "--set", "export.partial=true", "-o", "../out", "--", *command, cwd="tree")
    assert inside.stdout_bytes == outside.stdout_bytes, inside.stderr
    assert {each["reason"] for each in inside.report["rejected"]} <= {"symlink"}
    assert inside.report["workload_outcome"] == "SUCCESS"
    assert regular_files(sbx.out) == dict(regular_files(sbx.work / "twin").items() - before.items())
    assert regular_files(sbx.work / "tree") == before
    return outside.stdout.rpartition("---\n")[0]


@pytest.mark.parametrize("name", COMMANDS)
def test_an_ordinary_command_gives_the_same_answer(sbx_user, name):
    for path, text in PROJECT.items():
        sbx_user.write(f"tree/{path}", text, 0o755 if text.startswith("#!") else 0o644)
    sbx_user.outside("sh", "-ec", f"""
        mkdir empty node_modules/.bin; ln -s ../x/bin/x.js node_modules/.bin/x
        ln -s data.csv latest; sqlite3 wal.db 'pragma journal_mode=wal; create table t (n)'
        sqlite3 wal.db 'insert into t values (1)'
        find . -exec touch -h -d 2001-02-03T04:05:06.789Z {{}} +
        touch -d 2000-01-01 old.txt; touch -d 2002-01-01 new.txt
        git init -q; git add .; {GIT} commit -qm first""", cwd="tree").expect()
    assert compare(sbx_user, COMMANDS[name]).strip()


NAMES = ["a", "B", "-rf", "with space", ".hidden", "é", "日本", "$(x)", "a*b", "[c]", "q'\"", "x:y",
         "n" * 255, "new\nline", "back\\slash", os.fsdecode(b"\xff"), "...", ".sbx-1-0"]


def grow(sbx, chance, directory, depth):
    """Returns all that it made."""
    made = [sbx.mkdir(directory)]
    for name in chance.sample(NAMES, chance.choice([0, 2, 4, 6]) if depth else 8):
        if depth < 3 and chance.random() < 0.4:
            made += grow(sbx, chance, f"{directory}/{name}", depth + 1)
        else:
            made.append(sbx.write(f"{directory}/{name}",
                                  chance.randbytes(chance.choice([0, 1, 4096, 70_000])),
                                  chance.choice([0o644, 0o600, 0o444, 0o755, 0o500, 0o666])))
    return made


@pytest.mark.parametrize("seed", range(12))
def test_a_random_tree_arrives_as_it_is(sbx, seed):
    chance = random.Random(seed)
    paths = grow(sbx, chance, "tree", 0)
    directories = [path for path in paths if path.is_dir()]
    for number in range(6):
        link = chance.choice(directories) / f"link{number}"
        link.symlink_to(os.path.relpath(chance.choice(paths), link.parent))
        paths.append(link)
    for path in paths:
        when = chance.randrange(-10**17, 2 * 10**18)
        os.utime(path, ns=(when, when), follow_symlinks=False)
    for directory in directories[1:]:
        directory.chmod(chance.choice([0o755, 0o700, 0o555, 0o1777]))
    listed = compare(sbx, "find . -mindepth 1 -printf '%p %T@\\0' | sort -z; echo new > added.txt")
    assert listed.count("\0") == len(paths) - 1
