import itertools
import os
import signal
import subprocess
import sys
import textwrap
from contextlib import ExitStack
from subprocess import PIPE

import pytest

from fourfold.grammar.errors import FourfoldError
from fourfold.reports import folder
from fourfold.reports.folder import MANIFEST, replace_folder


def files(path):
    return {
        x.relative_to(path).as_posix(): x.read_bytes()
        for x in path.rglob("*")
        if x.is_file() and x.name != MANIFEST
    }


@pytest.fixture
def site(tmp_path):
    replace_folder(tmp_path / "site", {"index.html": b"old", "a/report.ttl": b"old"})
    return tmp_path / "site"


@pytest.mark.parametrize("exchange", [folder._exchange, lambda *paths: False])
def test_our_files_are_replaced_and_those_of_others_kept(site, monkeypatch, exchange):
    monkeypatch.setattr(folder, "_exchange", exchange)
    (site / "a/notes.txt").write_bytes(b"mine")
    replace_folder(site, {"index.html": b"new", "b/report.ttl": b"new"})
    assert files(site) == {"index.html": b"new", "b/report.ttl": b"new", "a/notes.txt": b"mine"}
    assert list(site.parent.iterdir()) == [site]


def test_files_and_folders_keep_their_permissions(site):
    (site / "private/drafts").mkdir(parents=True)
    (site / "private/notes.txt").write_bytes(b"mine")
    modes = {".": 0o750, "a": 0o710, "index.html": 0o640, "private": 0o700}
    modes |= {"private/drafts": 0o500, "private/notes.txt": 0o600}
    for name, mode in modes.items():
        (site / name).chmod(mode)
    replace_folder(site, {"index.html": b"new", "a/report.ttl": b"new"})
    assert {name: (site / name).stat().st_mode & 0o777 for name in modes} == modes


def test_a_folder_of_someone_else_is_refused(tmp_path):
    (tmp_path / "thesis.txt").write_bytes(b"mine")
    with pytest.raises(FourfoldError, match="did not write"):
        replace_folder(tmp_path, {"index.html": b"new"})
    assert files(tmp_path) == {"thesis.txt": b"mine"}


@pytest.mark.parametrize("name", ["index.html", "b"])
def test_an_edited_or_foreign_file_is_not_overwritten(site, name):
    (site / name).write_bytes(b"mine")
    before = files(site)
    with pytest.raises(FourfoldError, match=f"would overwrite '{name}'"):
        replace_folder(site, {"index.html": b"new", "b/report.ttl": b"new"})
    assert files(site) == before


@pytest.mark.parametrize(
    ("fault", "seen"),
    [
        (OSError(28, "No space left on device"), FourfoldError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_half_way_leaves_the_earlier_site_whole(site, monkeypatch, fault, seen):
    before, written = files(site), []

    def fail_on_the_second(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            raise fault

    monkeypatch.setattr(os, "fsync", fail_on_the_second)
    with pytest.raises(seen):
        replace_folder(site, {"index.html": b"new", "a/report.ttl": b"new"})
    assert files(site) == before
    assert list(site.parent.iterdir()) == [site]


WRITER = """
import os, resource, signal, sys
from pathlib import Path
from fourfold.reports import folder

out, name, *options = sys.argv[1:]
files = dict.fromkeys(["index.html", "a/report.ttl", f"{name}/index.html"], name.encode() * 2000)
"""


def writer(script, *arguments, **options):
    line = [sys.executable, "-c", WRITER + textwrap.dedent(script), *map(str, arguments)]
    return subprocess.Popen(line, text=True, **options)


def whole(name):
    return dict.fromkeys(["index.html", "a/report.ttl", f"{name}/index.html"], name.encode() * 2000)


@pytest.mark.parametrize("exchange", [True, False])
def test_a_kill_at_any_step_loses_nothing_and_the_next_run_clears_up(tmp_path, exchange):
    """For each n, a process is killed just before its n-th change to the file system."""
    script = """
        import filelock
        if options == ["False"]:
            folder._exchange = lambda *paths: False
        changes = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "fcntl.flock"}

        def count(event, arguments):
            global left
            if event in changes or (event == "open" and arguments[2] & os.O_CREAT):
                left -= 1
                if left < 0:
                    os.kill(os.getpid(), signal.SIGKILL)

        for line in sys.stdin:
            if not os.fork():
                left = int(line)
                sys.addaudithook(count)
                folder.replace_folder(Path(out), files)
                os._exit(0)
            print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
    """
    site, mine, seen = tmp_path / "site", {"notes.txt": b"mine"}, []
    replace_folder(site, whole("old"))
    (site / "notes.txt").write_bytes(b"mine")
    states = {"old": whole("old") | mine, "new": whole("new") | mine, "aside": {}}
    with writer(script, site, "new", exchange, stdin=PIPE, stdout=PIPE) as child:
        for steps in itertools.count():
            print(steps, file=child.stdin, flush=True)
            status = int(child.stdout.readline())
            (state,) = [name for name, content in states.items() if files(site) == content]
            seen.append(state)
            replace_folder(site, whole("old"))
            assert files(site) == states["old"]
            assert list(tmp_path.iterdir()) == [site]
            if status != -signal.SIGKILL:
                break
    assert status == 0
    assert min(seen.count("old"), seen.count("new")) > 5
    assert seen.count("aside") == (not exchange)


def test_a_disk_that_takes_no_more_leaves_the_earlier_site_whole(site):
    """A limit on the size of files makes the system's own write fail, as a full disk does."""
    script = """
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        folder.replace_folder(Path(out), files)
    """
    before = files(site)
    _, said = writer(script, site, "new", stderr=PIPE).communicate()
    assert f"FourfoldError: {site}: cannot write the site: File too large." in said
    assert files(site) == before
    assert list(site.parent.iterdir()) == [site]
    replace_folder(site, whole("new"))
    assert files(site) == whole("new")


def test_runs_into_one_folder_take_turns_and_do_not_mix(tmp_path):
    script = """
        print(flush=True)
        sys.stdin.read()
        for _ in range(15):
            with folder.reserved(Path(out)) as replace:
                os.mkdir(turn := out + "-turn")  # It fails if another has the turn too.
                replace(files)
                assert (Path(out) / "index.html").read_bytes() == files["index.html"]
                os.rmdir(turn)
            folder.replace_folder(Path(out), files)
    """
    site, names = tmp_path / "site", ["one", "two", "three"]
    with ExitStack() as stack:
        runs = [
            stack.enter_context(writer(script, site, x, stdin=PIPE, stdout=PIPE)) for x in names
        ]
        for run in runs:
            run.stdout.readline()
        for run in runs:
            run.stdin.close()
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert files(site) in map(whole, names)
    assert list(tmp_path.iterdir()) == [site]


def test_what_only_looks_like_a_leftover_stays(site):
    for name in (".site.fourfold-abcdefgh/thesis.txt", ".site.fourfold-old/site/index.html"):
        (site.parent / name).parent.mkdir(parents=True)
        (site.parent / name).write_bytes(b"mine")
    replace_folder(site, {"index.html": b"new"})
    assert list(files(site.parent).values()).count(b"mine") == 2
