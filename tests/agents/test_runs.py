"""A run can be repeated, stopped and resumed, and no accident spoils its checkpoint."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from zwijn_agents import evaluate, load_agent, resume, train
from zwijn_agents.training._games import TrainingGames
from zwijn_env import BatchEnv, GameConfig

slow = pytest.mark.slow


def summary(folder):
    return json.loads((folder / "run.json").read_text())


def logged_steps(folder):
    return [int(row.split(",")[0]) for row in (folder / "metrics.csv").read_text().split()[1:]]


@slow
def test_one_seed_gives_one_result_however_often_it_saves_and_checks(run, tiny, weights, tmp_path):
    watched = tiny(out=tmp_path / "same", save_seconds=0, check_seconds=0, check_matches=2)
    assert weights(train(watched)) == weights(run)
    assert weights(train(tiny(out=tmp_path / "other", seed=1))) != weights(run)


@slow
@pytest.mark.parametrize(
    ("stop", "flags"),
    [
        ("SIGTERM", ""),
        ("SIGTERM", "--pool-share=0.5 --pool-every=1"),
        ("SIGINT", "--players=2-6 --reward=win --grunt=manual --rounds=2 --max-turns=4"),
        ("SIGTERM", "--opponent=greedy"),
        ("SIGTERM", "--policy=perceptron --layers=16"),
        ("SIGTERM", "--policy=recurrent --layers=8 --pool-share=0.5 --players=2,3 --max-turns=3"),
        ("SIGTERM", "--advantages=paired --optimiser=soap --players=2,3 --shares=3,1"),
    ],
)
def test_a_run_stopped_and_resumed_ends_as_one_never_stopped(
    stop, flags, zwijn, tiny_flags, before_update, send, weights, tmp_path
):
    command = "train", *tiny_flags, *flags.split()
    assert zwijn(*command, "--out=whole").status == 0
    before_update(2, lambda _: send(signal.Signals[stop]))
    status, _, err = zwijn(*command, "--out=stopped")
    folder = tmp_path / "stopped"
    assert status == 128 + signal.Signals[stop]
    assert "--resume stopped" in err
    assert (summary(folder)["finished"], summary(folder)["steps"]) == (False, 1024)

    assert zwijn("train", "--resume=stopped").status == 0
    assert logged_steps(folder) == [512, 1024, 1536, 2048]
    same_weights = weights(folder) == weights(tmp_path / "whole")
    assert same_weights


# Kills itself when the third file with the given name is half written.
KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
from zwijn_agents._cli.main import main

name, sync, seen = sys.argv[1], os.fsync, []

def sync_or_die(descriptor):
    files = pathlib.Path("run").glob(f"*{name}*")
    seen.extend(file for file in files if file.stat().st_ino == os.fstat(descriptor).st_ino)
    if len(seen) == 3:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    sync(descriptor)

os.fsync = sync_or_die
main(["train", "--out=run", "--save-seconds=0", *sys.argv[2:]])
"""


@slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("file", ["trainer.safetensors", "policy.safetensors"])
def test_a_kill_while_saving_loses_nothing(file, run, tiny_flags, weights, tmp_path):
    command = [sys.executable, "-c", KILLED_WHILE_SAVING, file, *tiny_flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == -signal.SIGKILL, done.stderr
    folder = tmp_path / "run"
    load_agent(folder)
    assert weights(resume(folder)) == weights(run)
    assert logged_steps(folder) == [512, 1024, 1536, 2048]


@slow
def test_a_kill_during_the_first_write_leaves_a_folder_that_can_be_used(tiny, tmp_path):
    (tmp_path / ".lock").touch()
    (tmp_path / ".settings.toml.partial").write_text("format = ")
    assert summary(train(tiny(out=tmp_path, steps=1)))["finished"]


@slow
@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_a_full_disk_keeps_the_last_checkpoint(
    files_that_fit, run, zwijn, tiny_flags, before_update, weights, monkeypatch, tmp_path
):
    written = []

    def sync_on_full_disk(descriptor):
        written.append(descriptor)
        if len(written) > files_that_fit:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        before_update(3, lambda _: patch.setattr(os, "fsync", sync_on_full_disk))
        status, _, err = zwijn("train", *tiny_flags, "--save-seconds=0", "--out=run")
    folder = tmp_path / "run"
    assert status != 0
    assert "No space left on device" in err.splitlines()[-1]
    assert not list(folder.glob("*partial*"))
    assert summary(folder)["steps"] == 1024
    load_agent(folder)
    assert weights(resume(folder)) == weights(run)


@slow
def test_a_loss_that_is_not_finite_stops_the_run_and_spoils_nothing(
    run, zwijn, tiny_flags, before_update, weights, tmp_path
):
    before_update(3, lambda algorithm: algorithm.learner.weights[-1].data.fill_(np.inf))
    with np.errstate(all="ignore"):
        status, _, err = zwijn("train", *tiny_flags, "--save-seconds=0", "--out=run")
    assert status == 1
    assert "not finite in update 3" in err.splitlines()[-1]
    assert summary(tmp_path / "run")["steps"] == 1024
    assert weights(resume(tmp_path / "run")) == weights(run)


@slow
def test_a_folder_in_use_cannot_be_resumed(tiny, before_update, tmp_path):
    def resume_meanwhile(_):
        with pytest.raises(ValueError, match="in use"):
            resume(tmp_path)

    before_update(1, resume_meanwhile)
    assert summary(train(tiny(out=tmp_path, steps=1)))["finished"]


@slow
@pytest.mark.parametrize(
    ("changes", "message"),
    [({"players": 3}, "keeps its players"), ({"step": 4096}, "did you mean 'steps'")],
)
def test_a_refused_resume_changes_nothing(changes, message, run, contents, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(ValueError, match=message):
        resume(folder, **changes)
    assert contents(folder) == before


@slow
def test_a_damaged_or_missing_trainer_file_does_not_cost_the_policy(run, contents, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    file = folder / "trainer.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="is damaged"):
        resume(folder)
    file.unlink()
    before = contents(folder)
    with pytest.raises(ValueError, match=r"is missing.*--init"):
        resume(folder)
    assert contents(folder) == before


@slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_one_network_trains_on_all_table_sizes(tiny, tmp_path, monkeypatch):
    sizes, step = set(), BatchEnv.step

    def note_size(batch, *arguments, **options):
        sizes.add(batch.config.num_players)
        return step(batch, *arguments, **options)

    monkeypatch.setattr(BatchEnv, "step", note_size)
    folder = train(tiny(out=tmp_path, players="2-6", max_turns=10))
    assert sizes == {2, 3, 4, 5, 6}
    for players in range(2, 7):  # without a warning about rules that it never saw
        evaluate([folder, "greedy"], GameConfig(num_players=players, max_turns=10), matches=1)


@slow
def test_the_reward_changes_what_is_learned(tiny, weights, tmp_path):
    win, points = (
        weights(train(tiny(out=tmp_path / reward, reward=reward, rounds=2, max_turns=5)))
        for reward in ("win", "points")
    )
    assert win != points


@pytest.mark.parametrize(("players", "rounds"), [(2, 4), (3, 1), (6, 3)])
@pytest.mark.parametrize("points_weight", [0, 0.5])
def test_the_payments_of_a_match_add_up_to_the_win_reward(
    players, rounds, points_weight, tiny, monkeypatch
):
    steps, step = [], BatchEnv.step
    monkeypatch.setattr(BatchEnv, "step", lambda *given: steps.append(step(*given)) or steps[-1])
    options = {"players": players, "rounds": rounds, "points_weight": points_weight}
    games = TrainingGames(tiny(reward="win", max_turns=20, **options), np.array([0]))
    agent, paid = load_agent("greedy", seed=0), np.zeros((64, players))
    matches = advances = 0
    for _ in range(200):
        rewards, round_done = games.play(agent.act_batch(*games.observe()))
        assert not rewards[~round_done].any()
        paid += rewards
        done = steps[-1].done
        scores = steps[-1].scores[done]
        winners = scores == scores.min(axis=1, keepdims=True)
        win = (players * winners / winners.sum(axis=1, keepdims=True) - 1) / (players - 1)
        points = ((scores.sum(axis=1, keepdims=True) - scores) / (players - 1) - scores) / 100
        np.testing.assert_allclose(paid[done], win + points_weight * points, atol=1e-5)
        paid[done] = 0
        matches += done.sum()
        advances += np.count_nonzero(rewards[~done])
    assert matches >= 128
    assert (advances > 0) == (rounds > 1)


@slow
def test_bfloat16_computes_with_the_present_weights(tiny):
    import torch

    from zwijn_agents._runs.machine import torch_for_training
    from zwijn_agents.training._learner import Learner

    settings = tiny(policy="move-scorer", precision="bfloat16")
    with torch_for_training(1, cpu := torch.device("cpu")):
        learner = Learner(settings, cpu)
        states = learner.tensor(TrainingGames(settings, np.arange(1)).states().describe())[:8]
        before = learner.values(states)
        learner.critic.layers[0].weight.data.neg_()
        assert not torch.equal(learner.values(states), before)


@slow
def test_bfloat16_can_be_forced_and_saves_float32(tiny, weights, tmp_path):
    from safetensors.numpy import load_file

    low, full = (
        train(tiny(out=tmp_path / precision, precision=precision, steps=1))
        for precision in ("bfloat16", "float32")
    )
    assert weights(low) != weights(full)
    for tensor in load_file(low / "policy.safetensors").values():
        assert tensor.dtype == np.float32
        assert np.isfinite(tensor).all()


@slow
def test_cuda_without_a_gpu_is_refused(zwijn, tiny_flags, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    status, _, err = zwijn("train", *tiny_flags, "--device=cuda")
    assert status == 2
    assert "cuda is not available" in err
    assert not list(tmp_path.iterdir())


@slow
def test_training_leaves_torch_as_it_found_it(tiny, tmp_path):
    import torch

    threads, generator = torch.get_num_threads(), torch.get_rng_state()
    train(tiny(out=tmp_path, steps=1, threads=threads + 1))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), generator)


@slow
def test_auto_means_float32_on_a_processor_that_has_bfloat16(tiny, weights, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cpu._is_avx512_bf16_supported", lambda: True, raising=False)
    auto, full = (train(tiny(out=tmp_path / name, precision=name)) for name in ("auto", "float32"))
    assert weights(auto) == weights(full)


@slow
@pytest.mark.parametrize("settings", [{}, {"advantages": "paired", "players": "2,3"}])
def test_the_critics_own_thread_changes_no_weight(settings, tiny, weights, tmp_path):
    """From given weights, since the rounding of the first ones depends on the threads."""
    one, two = (
        train(tiny(out=tmp_path / f"{n}", threads=n, init="champion", **settings)) for n in (1, 2)
    )
    assert weights(one) == weights(two)
