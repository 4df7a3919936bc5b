"""The compile cache, threads and imports, each in processes of their own.

Most of these compile only the smallest kernel, in a copy of the package.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import zwijn_env
from zwijn_env._core.games import following_seeds

pytestmark = pytest.mark.slow

SMALL_KERNEL = "from zwijn_env._core.games import following_seeds; print(following_seeds([1])[0])"


class Install:
    """A copy of the package with no cache, and a home of its own."""

    def __init__(self, root):
        self.root, self.package, self.home = root, root / "zwijn_env", root / "home"
        self.cache = self.package / "_core/__pycache__"
        source = Path(zwijn_env.__file__).parent
        shutil.copytree(source, self.package, ignore=shutil.ignore_patterns("__pycache__"))

    def start(self, script=SMALL_KERNEL, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
        return subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=self.root,
            env=inherited | {"HOME": str(self.home), "PYTHONPATH": str(self.root)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, script=SMALL_KERNEL, **variables):
        return finish(self.start(script, **variables))

    def kernels(self):
        return list(self.root.rglob("*.kernel"))


def finish(process):
    """The number that a process printed, and whether it had to compile."""
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return int(printed), "compiling" in errors


def run_here(script):
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


@pytest.fixture
def answer():
    return int(following_seeds([1])[0])


def test_processes_that_start_together_leave_one_sound_file(install, answer):
    processes = [install.start() for _ in range(3)]
    assert [finish(process)[0] for process in processes] == [answer] * 3
    assert len(list(install.cache.glob("next_seeds*"))) == 1
    assert install.run() == (answer, False)


def test_a_damaged_cache_is_replaced(install, answer):
    install.run()
    (path,) = install.kernels()
    sound = path.read_bytes()
    flipped = bytearray(sound)
    flipped[len(sound) // 2] ^= 1
    for damaged in b"", flipped:
        path.write_bytes(damaged)
        assert install.run() == (answer, True)
    assert install.run() == (answer, False)


def test_an_edit_to_another_file_than_the_kernels_takes_effect(install, answer):
    assert install.run() == (answer, True)
    path = install.package / "_core/chance.py"
    path.write_text(path.read_text().replace("np.uint64(31)", "np.uint64(31 - 2)"))
    edited, compiled = install.run()
    assert compiled
    assert edited != answer


def test_a_read_only_install_caches_in_the_home(install, answer):
    install.cache.touch()  # a file in the folder's place stops root too, as permissions do not
    assert install.run() == (answer, True)
    assert [path.parent for path in install.kernels()] == [install.home / ".cache/zwijn"]
    assert install.run() == (answer, False)


def test_numbas_cache_folder_is_respected(install):
    install.run(NUMBA_CACHE_DIR=str(install.root / "chosen"))
    assert [path.parent for path in install.kernels()] == [install.root / "chosen/zwijn"]


@pytest.mark.parametrize(
    "move",
    [
        "core.caching = None",
        "core.serialize = None",
        "del core.compiler.CompileResult._rebuild",
        "del core.compiler.CompileResult._reduce",
    ],
)
def test_it_compiles_without_the_cache_if_numba_moves_a_private_name(install, answer, move):
    if move.endswith("_rebuild"):
        install.run()
    script = f"from numba import core; {move}; {SMALL_KERNEL}"
    assert install.run(script)[0] == answer


def test_without_the_compiler_it_says_at_once_that_it_cannot_run(install):
    process = install.start("import zwijn_env; zwijn_env.zwijn_v0.env()", NUMBA_DISABLE_JIT="1")
    assert "InputError: the game cannot run under NUMBA_DISABLE_JIT" in process.communicate()[1]


def test_it_plays_with_nowhere_to_cache_and_with_bounds_checked(install):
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
    install.cache.touch()
    install.home.touch()
    here = {}
    exec(script, here)
    assert install.run(script + "print(total)", NUMBA_BOUNDSCHECK="1") == (here["total"], True)
    assert install.kernels() == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_worker_steps_with_threads():
    run_here("""
import multiprocessing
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
""")


def test_torch_is_not_imported_and_keeps_its_thread_count():
    run_here("""
import sys
from zwijn_env import BatchEnv
assert "torch" not in sys.modules
import torch
torch.set_num_threads(3)
games = BatchEnv(2048, seed=0, threads=2)
games.reset()
games.step(torch.zeros(2048, dtype=torch.int64))
assert torch.get_num_threads() == 3
""")
