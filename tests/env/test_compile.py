"""The cache of compiled code, threads and imports."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest
from numba.core import compiler

import zwijn_env
from zwijn_env._core.games import following_seeds

TINY = """
import numpy as np
from zwijn_env._compile import kernel

TABLE = np.full({size}, {value})

@kernel
def look_up(index):
    return TABLE[index]
"""
SMALL_KERNEL = "from zwijn_env._core.games import following_seeds; print(following_seeds([1])[0])"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It holds a module with a tiny kernel, which answers 7, and a user's cache of its own."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    (tmp_path / "tiny.py").write_text(TINY.format(size=1, value=7))
    return tmp_path


def call(folder, name="tiny"):
    """Import the module anew. Return its kernel's answer, and whether that had to be compiled."""
    spec = importlib.util.spec_from_file_location(name, folder / f"{name}.py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
        return module.look_up(0), not module.look_up.stats.cache_hits
    finally:
        del sys.modules[name]


def cached_in(folder):
    return [path.parent.relative_to(folder).as_posix() for path in folder.rglob("*.kernel")]


def start(script, cwd=None, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=cwd, env=os.environ | variables, **pipes)


def finish(process):
    """The number that a process printed, and whether it said that it compiled."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return int(printed), "compiling" in errors


def test_a_damaged_cache_is_replaced(folder):
    assert call(folder) == (7, True)
    (path,) = folder.glob("__pycache__/*.kernel")
    flipped = bytearray(path.read_bytes())
    flipped[len(flipped) // 2] ^= 1
    for damaged in b"", flipped:
        path.write_bytes(damaged)
        assert call(folder) == (7, True)
    assert call(folder) == (7, False)


def test_a_read_only_install_caches_in_the_home(folder):
    (folder / "__pycache__").touch()  # a file in its place stops root too, as permissions do not
    assert call(folder) == (7, True)
    assert cached_in(folder) == ["home/zwijn"]
    assert call(folder) == (7, False)


def test_it_runs_with_nowhere_to_cache(folder):
    (folder / "__pycache__").touch()
    (folder / "home").touch()
    assert call(folder) == (7, True)
    assert cached_in(folder) == []


def test_numbas_cache_folder_is_respected(folder, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(folder / "chosen"))
    call(folder)
    assert cached_in(folder) == ["chosen/zwijn"]


def test_kernels_of_one_name_in_two_modules_stay_apart(folder):
    (folder / "other.py").write_text(TINY.format(size=1, value=8))
    assert [call(folder), call(folder, "other")] == [(7, True), (8, True)]
    assert [call(folder), call(folder, "other")] == [(7, False), (8, False)]


def test_code_that_holds_an_address_is_not_cached(folder):
    (folder / "tiny.py").write_text(TINY.format(size=10**6, value=7))  # too large to compile in
    with pytest.warns(numba.NumbaWarning, match="Cannot cache"):
        assert call(folder) == (7, True)
    assert cached_in(folder) == []


@pytest.mark.parametrize("name", ["_reduce", "_rebuild", "a module"])
def test_it_compiles_without_the_cache_if_numba_moves_a_private_name(folder, monkeypatch, name):
    if name == "a module":
        monkeypatch.delitem(sys.modules, "zwijn_env._kernel_cache")
        monkeypatch.setattr(numba.core, "caching", None)
    else:
        monkeypatch.delattr(compiler.CompileResult, name)
    assert [call(folder), call(folder)] == [(7, True)] * 2


@pytest.mark.slow
def test_processes_share_one_file_until_any_source_is_edited(tmp_path):
    package, answer = tmp_path / "zwijn_env", int(following_seeds([1])[0])
    source = Path(zwijn_env.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))

    def run():
        return start(SMALL_KERNEL, tmp_path, PYTHONPATH=str(tmp_path), NUMBA_CACHE_DIR="")

    together = run(), run()
    assert [finish(process)[0] for process in together] == [answer] * 2
    assert len(list(package.glob("_core/__pycache__/next_seeds*"))) == 1
    assert finish(run()) == (answer, False)

    path = package / "_core/chance.py"  # which is not the kernel's own file
    path.write_text(path.read_text().replace("np.uint64(31)", "np.uint64(31 - 2)"))
    edited, compiled = finish(run())
    assert compiled
    assert edited != answer


@pytest.mark.slow
def test_without_the_compiler_it_says_at_once_that_it_cannot_run():
    process = start("import zwijn_env; zwijn_env.zwijn_v0.env()", NUMBA_DISABLE_JIT="1")
    assert "InputError: the game cannot run under NUMBA_DISABLE_JIT" in process.communicate()[1]


@pytest.mark.slow
def test_it_plays_alike_with_bounds_checked():
    script = """
import numpy as np
from zwijn_env import CARDS, BatchEnv
rng, total = np.random.default_rng(0), 0
for seats, deck in (2, dict.fromkeys(CARDS[:-1], 12)), (6, None):
    games = BatchEnv(16, seed=0, num_players=seats, deck=deck, grunt="manual", max_turns=300)
    step = games.reset()
    for _ in range(1300):
        preference = rng.random(step.action_mask.shape)
        preference[:2, 0] = 2
        step = games.step((preference * step.action_mask).argmax(axis=1))
        total += int(step.scores[step.done].sum())
    games.reset(positions=[games.get_position(game) for game in range(16)])
    total += int(np.count_nonzero(games.state()) + np.count_nonzero(games.observe(seats - 1)))
"""
    exec(script, here := {})
    assert finish(start(script + "print(total)", NUMBA_BOUNDSCHECK="1"))[0] == here["total"]


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_survive_a_fork_and_leave_torch_alone():
    script = """
import multiprocessing, sys
from zwijn_env import BatchEnv
games = BatchEnv(2048, seed=0, threads=2)
games.reset()
games.step([0] * 2048)

def work():
    games.step([0] * 2048)
    assert games.get_position(7)["turn"] == 2

worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
worker.start()
worker.join(120)  # only so that a hang ends
assert worker.exitcode == 0

assert "torch" not in sys.modules
import torch
torch.set_num_threads(3)
games.step(torch.zeros(2048, dtype=torch.int64))
print(torch.get_num_threads())
"""
    assert finish(start(script))[0] == 3
