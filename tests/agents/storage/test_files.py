"""Writing a file: whole or not at all, and never over somebody else's."""

import os
import shutil
import time
from pathlib import Path

import pytest

from zwijn_agents import load_agent, train
from zwijn_agents._storage.files import Output, write_atomically
from zwijn_env import InputError

STORED = Path(__file__).parents[2] / "data" / "formats" / "outputs-1"


@pytest.fixture
def own(tmp_path):
    Output("a table", path := tmp_path / "results" / "t.csv").write(b"first")
    return path


def test_an_output_replaces_its_own_file_also_in_a_folder_that_has_moved(own, tmp_path):
    moved = own.parent.rename(tmp_path / "moved")
    for data in (b"second", b"first", b"second"):
        Output("a table", moved / "t.csv").write(data)
        assert (moved / "t.csv").read_bytes() == data
    assert sorted(os.listdir(moved)) == [".zwijn-outputs", "t.csv"]
    assert len((moved / ".zwijn-outputs").read_text().splitlines()) == 2


def test_a_copy_another_kind_and_an_edited_file_need_overwrite(own):
    copy = shutil.copy(own, own.with_name("kept.csv"))
    Output("a table", edited := own.with_name("edited.csv")).write(b"first")
    edited.write_bytes(b"first, with my notes")
    for kind, path in ("a table", copy), ("a figure", own), ("a table", edited):
        with pytest.raises(InputError, match=f"is not {kind} as zwijn wrote it.*--overwrite"):
            Output(kind, path)
        Output(kind, path, overwrite=True).write(b"new")
        assert path.read_bytes() == b"new"


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    output = Output("a table", tmp_path / "t.csv")
    output.path.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        output.write(b"new")
    assert output.path.read_text() == "mine"


def test_an_empty_file_and_a_device_are_written_and_a_link_stays_one(own, tmp_path):
    (empty := tmp_path / "empty.csv").touch()
    (link := tmp_path / "link.csv").symlink_to(own)
    for path in empty, link, os.devnull:
        Output("a table", path).write(b"new")
    assert (empty.read_bytes(), own.read_bytes(), link.is_symlink()) == (b"new", b"new", True)


def test_format_1_of_the_checksums_still_tells_our_file(tmp_path):
    shutil.copy(STORED / "checksums.txt", tmp_path / ".zwijn-outputs")
    Output("a table", shutil.copy(STORED / "table.csv", tmp_path)).write(b"new")
    assert (tmp_path / "table.csv").read_bytes() == b"new"


def test_a_full_disk_leaves_the_folder_as_it_was(own, contents, disk_full_at):
    before = contents(own.parent)
    with disk_full_at(100), pytest.raises(OSError, match=r"t\.csv"):
        Output("a table", own).write(bytes(200))
    assert contents(own.parent) == before


@pytest.fixture
def held_open(monkeypatch):
    """As on Windows, where a reader blocks that many tries to replace a file."""

    def hold(name, tries):
        refusals, replace = [PermissionError(13, "Access is denied")] * tries, os.replace

        def refusing(new, old):
            if Path(old).name == name and refusals:
                raise refusals.pop()
            replace(new, old)

        monkeypatch.setattr(os, "replace", refusing)
        return refusals

    return hold


def test_a_checkpoint_that_a_reader_holds_open_for_a_moment_is_saved(held_open, tiny, tmp_path):
    refusals = held_open("policy.safetensors", 2)
    run = train(tiny(out=tmp_path / "run", steps=512))
    assert not refusals
    assert hasattr(load_agent(run), "act")


def test_a_file_that_stays_open_is_an_error_and_is_left_as_it_was(held_open, own, monkeypatch):
    held_open(own.name, 100)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with pytest.raises(PermissionError, match=r"t\.csv"):
        write_atomically(own, b"new")
    assert (own.read_bytes(), len(os.listdir(own.parent))) == (b"first", 2)
