"""Training learns, writes a folder of its own, and overwrites nothing."""

import json
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file

from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import ENV_VERSION, BatchEnv, GameConfig, InputError

pytestmark = pytest.mark.slow
TINY = {"players": 2, "games": 4, "rollout_steps": 2, "steps": 8, "check_matches": 0}


def summary(folder):
    return json.loads((Path(folder) / "run.json").read_text())


def test_self_play_learns_to_beat_greedy(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, games=512, rollout_steps=16, steps=400_000))
    result = evaluate([folder, "greedy"], GameConfig(num_players=2), matches=1000)
    assert result.agents[0].win_rate_ci[0] > 0.55


def test_a_checkpoint_states_its_versions_and_game_options(run, tiny):
    with safe_open(run / "policy.safetensors", "np") as file:
        header = json.loads(file.metadata()["zwijn"])
    assert (header["format"], header["env_version"]) == (1, ENV_VERSION)
    assert [GameConfig(**options) for options in header["game_options"]] == tiny().tables


def test_a_run_is_never_overwritten(run, tiny, tmp_path, contents):
    folder = shutil.copytree(run, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(ValueError, match=r"never overwritten.*--resume"):
        train(tiny(out=folder, seed=1))
    assert contents(folder) == before


@pytest.mark.parametrize("out", [".", "notes.txt"])
def test_other_files_are_never_overwritten(out, tiny, tmp_path, contents):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="never overwritten"):
        train(tiny(out=tmp_path / out))
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_unnamed_runs_get_folders_of_their_own(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {train(tiny(steps=1)).resolve() for _ in range(2)}
    assert len(folders) == 2
    assert folders == set((tmp_path / "runs").iterdir())


def test_a_run_by_minutes_uses_up_its_budget(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, steps=None, minutes=0.002))
    summary = json.loads((folder / "run.json").read_text())
    assert summary["finished"]
    assert summary["steps"] > 0


def test_init_starts_from_another_policy(run, tiny, tmp_path):
    from safetensors.numpy import load_file

    folder = train(tiny(out=tmp_path, init=run, seed=1, steps=1, learning_rate=1e-9))
    before, after = (load_file(each / "policy.safetensors") for each in (run, folder))
    for name, tensor in before.items():
        assert abs(after[name] - tensor).max() < 1e-6


def test_one_seed_gives_one_result_however_often_it_saves_and_checks(run, tiny, weights, tmp_path):
    watched = tiny(out=tmp_path / "same", save_seconds=0, check_seconds=0, check_matches=2)
    assert weights(train(watched)) == weights(run)
    assert weights(train(tiny(out=tmp_path / "other", seed=1))) != weights(run)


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


def test_the_reward_changes_what_is_learned(tiny, weights, tmp_path):
    win, points = (
        weights(train(tiny(out=tmp_path / reward, reward=reward, rounds=2, max_turns=5)))
        for reward in ("win", "points")
    )
    assert win != points


@pytest.mark.parametrize(("players", "rounds"), [(2, 4), (3, 1), (6, 3)])
@pytest.mark.parametrize("points_weight", [0, 0.5])
def test_the_payments_of_a_match_add_up_to_the_win_reward(
    players, rounds, points_weight, self_play, monkeypatch
):
    options = {"players": players, "rounds": rounds, "points_weight": points_weight}
    ppo = self_play(reward="win", critic="round", max_turns=20, **options).ppo
    steps, step = [], BatchEnv.step
    monkeypatch.setattr(BatchEnv, "step", lambda *given: steps.append(step(*given)) or steps[-1])
    games, paid = ppo.setup.games, np.zeros((64, players))
    matches = advances = 0
    for _ in range(200):
        with torch.no_grad():
            moved = games.step(ppo._choose(games).actions)
        rewards, round_done = ppo.rewards(moved), moved.round_done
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


def test_runs_that_start_in_the_same_second_get_a_folder_each(tiny, tmp_path, monkeypatch):
    from zwijn_agents.training._self_play import SelfPlay

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time, "strftime", lambda _: "20260101-000000")
    folders, make = [], SelfPlay.__init__

    def overtaken(*arguments):
        monkeypatch.setattr(SelfPlay, "__init__", make)
        folders.append(train(tiny(steps=1, seed=1)))
        make(*arguments)

    monkeypatch.setattr(SelfPlay, "__init__", overtaken)
    folders.append(train(tiny(steps=1)))
    assert [folder.name for folder in folders] == ["20260101-000000-2", "20260101-000000"]


def test_a_run_stays_in_its_folder_when_the_program_changes_its_own(tiny, tmp_path, monkeypatch):
    def wander(metrics):
        os.chdir(tmp_path)
        if metrics["steps"] == 512:
            (tmp_path / "a" / "r" / "metrics.csv").unlink()

    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    train(tiny(out="r", steps=1024), callback=wander)
    assert summary(tmp_path / "a" / "r")["finished"]
    assert [row["steps"] for row in read_metrics(tmp_path / "a" / "r")] == [512, 1024]
    assert not (tmp_path / "r").exists()


@pytest.mark.parametrize(
    "size", [{"games": 16, "batch_size": 127}, {"games": 1, "rollout_steps": 1}]
)
def test_sb3_trains_where_a_minibatch_would_hold_one_move(size, tiny, tmp_path):
    folder = train(tiny(out=tmp_path, algo="sb3", steps=1, **size))
    assert all(np.isfinite(w).all() for w in load_file(folder / "policy.safetensors").values())


def test_a_path_is_never_taken_for_a_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="no checkpoint"):
        train(TrainSettings(init=Path("champion"), **TINY))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policy": "move-scorer"}, "race-scorer.*do not fit this move-scorer"),
        ({"move_layers": 64}, "has move_layers"),
        ({"critic_layers": 8}, "has critic_layers"),
    ],
)
def test_a_network_that_does_not_fit_the_champion_is_refused(settings, cause, tiny, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tiny(init="champion", out=tmp_path / "run", **settings))
    assert not (tmp_path / "run").exists()


def test_a_baseline_that_comes_from_init_gets_its_own_defaults(tiny, tmp_path):
    start = train(tiny(policy="perceptron", layers=8, steps=1, out=tmp_path / "start"))
    stored = train(tiny(init=start, steps=1, out=tmp_path / "run")) / "settings.toml"
    settings = TrainSettings.from_toml(stored)
    assert (settings.prune, settings.layers) == (0, (8,))
