import os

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
