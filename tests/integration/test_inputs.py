"""What of the caller's files a job gets: inputs, and paths shared with --ro."""
import os
import socket

import pytest


def staged(sbx, *options, arguments=(), **run_options):
    """The names that the job finds in /in."""
    result = sbx.run(*options, "--", "sh", "-c", "find /in -type f -printf '%P\\n'", "sh",
                     *arguments, **run_options).expect(0)
    names = sorted(result.stdout.splitlines())
    assert names == sorted(entry["path"] for entry in result.report["inputs"])
    return names


def write_all(sbx, *names):
    for name in names:
        sbx.write(name, name)


def test_globs_ignore_case_and_take_no_hidden_file(sbx):
    write_all(sbx, "a.csv", "Q1 Café.CSV", ".hidden.csv", "a.txt", "d/b.csv", ".git/c.csv")
    sbx.mkdir("directory.csv")
    os.mkfifo(sbx.work / "pipe.csv")
    assert staged(sbx, settings={"input.paths": ["*.csv"]}) == ["Q1 Café.CSV", "a.csv"]
    assert staged(sbx, settings={"input.paths": ["**/*.csv", "none"]}) == [
        "Q1 Café.CSV", "a.csv", "d/b.csv"]


def test_arguments_are_staged_only_from_below_the_working_directory(sbx_user):
    write_all(sbx_user, "a/b.py", "c.txt", "d.txt", "e.txt", "../home/f.txt")
    arguments = ["./a//b.py", "a", sbx_user.work / "c.txt", "a/../d.txt", "../home/f.txt",
                 "--file=e.txt", "x" * 5000]
    assert staged(sbx_user, arguments=arguments) == ["a/b.py"]
    assert staged(sbx_user, arguments=arguments, settings={"input.from_args": False}) == []


def test_names_given_to_in(sbx_user):
    write_all(sbx_user, "../home/a.txt", "12:30.log", "d/.b", "d/e/f")
    assert staged(sbx_user, "--in", sbx_user.home / "a.txt", "--in", "../home/a.txt:x/y.txt",
                  "--in", "12:30.log", "--in", "d/", "--in", "d/e:.") == [
        "12:30.log", "a.txt", "d/.b", "d/e/f", "f", "x/y.txt"]


def test_a_file_chosen_twice_is_copied_once_and_a_named_one_wins(sbx_user):
    write_all(sbx_user, "a.csv", "new.txt")
    globs = {"input.paths": ["*.csv"]}
    assert staged(sbx_user, "--in", "a.csv", "--in", "a.csv", arguments=["a.csv"],
                  settings=globs) == ["a.csv"]
    assert sbx_user.run("--in", "new.txt:a.csv", "--", "cat", "a.csv",
                        settings=globs).expect(0).stdout == "new.txt"


def test_links_are_followed_only_while_they_stay_inside(sbx):
    write_all(sbx, "../home/secret.csv", "../config/d/own.csv", "real.txt")
    (sbx.work / "inside.csv").symlink_to("real.txt")
    (sbx.work / "leaves.csv").symlink_to(sbx.home / "secret.csv")
    (sbx.work / "broken.csv").symlink_to("nowhere")
    (sbx.work / "home").symlink_to(sbx.home)
    (sbx.work / "loop").symlink_to(".")
    (sbx.config / "d/alias.csv").symlink_to("own.csv")
    (sbx.config / "d/leaves.csv").symlink_to(sbx.home / "secret.csv")

    assert staged(sbx, settings={"input.paths": ["**/*.csv"]}) == ["inside.csv"]
    assert staged(sbx, "--in", sbx.config / "d") == ["d/own.csv"]
    assert sbx.run("--in", sbx.config / "d", "--", "ls", "d").stdout == "alias.csv\nown.csv\n"
    for name in ("leaves.csv", "home/secret.csv"):
        assert "--in " + name in sbx.run("--", "cat", name).expect(125).stderr
        assert sbx.run("--in", f"{name}:{name}", "--", "cat", name).expect(0).stdout == (
            "../home/secret.csv")


def test_a_walk_leaves_out_the_state_directory(sbx_user):
    write_all(sbx_user, "a", "state/planted")
    (sbx_user.work / "state").chmod(0o700)
    (sbx_user.work / "link").symlink_to("state/planted")
    job = ("--in", ".:.", "--", "ls")
    assert sbx_user.run(*job).stdout.split() == ["a", "link", "state"]
    assert sbx_user.run(*job, env={"SBX_STATE_DIR": sbx_user.work / "state"}).stdout == "a\n"


@pytest.mark.parametrize("options, message", [
    (["--in", "sale.csv"], "did you mean sales.csv?"),
    (["--in", "pipe"], "not a regular file"),
    (["--in", "/dev/null"], "not a regular file"),
    (["--in", "sales.csv:../x"], "without '..'"),
    (["--in", "sales.csv:/x"], "below /in"),
    (["--in", "sales.csv", "--in", "d/sales.csv"], "two different inputs"),
    (["--in", "sales.csv:d", "--in", "d"], "two different inputs"),
    (["--in", "sales.csv", "--set", "input.max_size=8"], "input.max_size"),
])
def test_a_bad_input_is_refused(sbx_user, options, message):
    write_all(sbx_user, "sales.csv", "d/sales.csv")
    os.mkfifo(sbx_user.work / "pipe")
    result = sbx_user.run(*options, "--", "echo", "ran").expect(125)
    assert message in result.stderr and result.stdout == ""


def test_rewriting_an_input_leaves_its_source_alone(sbx):
    source = sbx.write("a.txt", "old\n")
    job = ("--in", "a.txt", "--", "sh", "-c", "sed s/old/new/ /in/a.txt > a.txt")
    sbx.run("--export", "a.txt", *job).expect(0)
    assert ((sbx.out / "a.txt").read_text(), source.read_text()) == ("new\n", "old\n")


def test_thousands_of_inputs_cost_the_job_no_inodes(sbx_user):
    write_all(sbx_user, *(f"d/{number % 50}/{number}" for number in range(2000)))
    result = sbx_user.run("--in", "d", "--", "sh", "-c", "ls d/*/* | wc -l; touch new",
                          settings={"limits.out_inodes": 8}).expect(0)
    assert result.stdout == "2000\n"


@pytest.mark.parametrize("options, command, advice", [
    ([], ["cat", "d"], "add --in d"),
    ([], ["cat", "../home/a.csv"], "add --in ../home/a.csv and call it a.csv"),
    ([], ["dd", "if=d/b.txt"], "add --in d/b.txt:d/b.txt"),
    (["--ro", "d", "--export", "d/*"], ["cat", "d"], "call it /"),
    (["-p", "csv"], ["python3", "-c", "open('link.csv')"], "link.csv was skipped"),
    ([], ["python3", "job.py"], "add --in helper.py"),
    (["--in", "helper.py"], ["python3", "job.py"], "add --in 'my data.json'"),
])
def test_a_failed_job_is_told_what_was_not_staged(sbx_user, options, command, advice):
    write_all(sbx_user, "d/b.txt", "../home/a.csv", "my data.json", "unrelated.txt")
    sbx_user.write("helper.py", "")
    sbx_user.write("job.py", "import helper\nopen('my data.json')")
    (sbx_user.work / "link.csv").symlink_to("../home/a.csv")
    result = sbx_user.run(*options, "--", *command).expect(1)
    assert advice in result.stderr and "unrelated" not in result.stderr


def test_a_successful_job_gets_no_advice(sbx_user):
    sbx_user.mkdir("d")
    assert sbx_user.run("-q", "--", "echo", "d").expect(0).stderr == ""


def test_ro_shows_a_path_where_it_is_and_nothing_beside_it(sbx):
    write_all(sbx, "../home/big/d/a", "../home/secret")
    (sbx.work / "data").symlink_to("../home/big")
    (sbx.home / "big/d/link").symlink_to(sbx.home / "secret")
    script = f"cat {sbx.work}/data/d/a; ls {sbx.home}; cd {sbx.home}/big/d; cat link; touch new"
    result = sbx.run("--ro", "data/d/a", "--ro", "data", "--ro", "~/big/d", "--ro", "/usr/share",
                     "--", "sh", "-c", script).expect(1)
    assert result.stdout == "../home/big/d/abig\n"
    assert "Read-only file system" in result.stderr


@pytest.mark.parametrize("path, message", [
    ("/", "whole host"), ("/usr/..", "whole host"), ("/home", "home directory"),
    ("../home", "home directory"), ("~", "home directory"), ("to-home", "home directory"),
    ("/run", "/run"), ("/var/run", "/run"), ("/proc/self/cwd", "/proc"), ("/sys/kernel", "/sys"),
    ("/dev/shm", "/dev"), ("socket", "socket"), ("../config", "state directory"),
    ("/tmp", "its own /tmp"), ("/etc", "its own /etc"), ("/etc/passwd", "its own /etc/passwd"),
    ("/usr", "its own /usr"), ("/out", "its own /out"), ("missing", "No such file"),
    ("loop", "Too many levels"),
])
def test_ro_refusals(sbx_user, path, message):
    (sbx_user.work / "to-home").symlink_to(sbx_user.home)
    (sbx_user.work / "loop").symlink_to("loop")
    with socket.socket(socket.AF_UNIX) as mock:
        mock.bind(str(sbx_user.work / "socket"))
    result = sbx_user.run("--dry-run", "--ro", path, "--", "true",
                          env={"SBX_STATE_DIR": sbx_user.config / "not/yet/made"}).expect(125)
    assert message in result.stderr.partition("read-only: ")[2]


def test_root_is_told_that_its_job_could_not_read_a_private_path(sbx_root):
    private = sbx_root.mkdir("private")
    private.chmod(0o700)
    assert "chmod" in sbx_root.run("--ro", private, "--", "ls", private).expect(125).stderr
    private.chmod(0o755)
    sbx_root.run("--ro", private, "--", "ls", private).expect(0)
