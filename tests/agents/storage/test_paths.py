"""Paths, links, and files that are replaced while they are read."""

import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents._storage.checkpoints import read_checkpoint, write_checkpoint
from zwijn_agents._storage.files import check_output, read_path, write_atomically
from zwijn_env import InputError


def test_a_tilde_is_read_as_a_shell_reads_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert read_path("out", "~/runs") == Path("/home/me/runs")
    assert read_path("out", "~runs/x") == Path("~runs/x")
    for bad in ("", "a\0b", "x" * 300, 3, b"bytes"):
        with pytest.raises(InputError, match=r"^out "):
            read_path("out", bad)


def test_a_file_is_replaced_behind_its_link_and_keeps_its_mode(tmp_path):
    (target := tmp_path / "real.csv").write_text("old")
    target.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_atomically(check_output("--csv", link), b"new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (
        True,
        "new",
        0o600,
    )


def test_a_checkpoint_is_read_whole_while_it_is_replaced(checkpoint, tmp_path):
    first, path = read_checkpoint(checkpoint), tmp_path / "policy.safetensors"
    versions = [
        first._replace(steps=n, weights={k: np.full_like(w, n) for k, w in first.weights.items()})
        for n in (1, 10**6)
    ]
    write_checkpoint(path, versions[0])
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [write_checkpoint(path, v) for v in versions * 50])
        while not writing.done():
            found = read_checkpoint(path)
            assert all((weight == found.steps).all() for weight in found.weights.values())
    writing.result()
