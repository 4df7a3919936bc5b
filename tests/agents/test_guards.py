"""Input that could be misread in silence is refused, or read right."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import AgentError, TrainSettings, evaluate, load_agent, resume, train
from zwijn_env import BatchEnv, GameConfig

RUN = Path(__file__).parents[1] / "data" / "formats" / "run-1"
TINY = {"players": 2, "games": 4, "rollout_steps": 2, "steps": 8, "check_matches": 0}


@pytest.mark.parametrize("name", ["random", "greedy", "expert", "champion"])
def test_a_built_in_agent_stays_within_any_mask(name):
    """Also one that allows illegal moves and grunts, and forbids the draw."""
    step, masks = BatchEnv(256, seed=0).reset(), np.random.default_rng(0).random((256, 276)) < 0.02
    masks[np.arange(256), np.arange(20, 276)] = True
    assert masks[np.arange(256), load_agent(name).act_batch(step.observation, masks)].all()


class SlipsOnce:
    def __init__(self, config, seed):
        self.moves = 0

    def act(self, observation):
        self.moves += 1
        return 1.5 if self.moves == 3 else 0


def test_a_factorys_agent_is_blamed_for_its_own_slip():
    with pytest.raises(AgentError, match=r"action 1\.5 is illegal"):
        evaluate([f"{__name__}:SlipsOnce", "greedy"], GameConfig(num_players=2), matches=20)


def test_a_budget_that_is_already_spent_is_refused(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    with pytest.raises(ValueError, match=r"total.*64 steps"):
        resume(folder, steps=10)
    assert (folder / "settings.toml").read_text() == (RUN / "settings.toml").read_text()


@pytest.mark.parametrize(
    ("text", "changes", "cause"),
    [
        ('out = "runs\\first"', {}, "control character"),
        ("players = 2-6", {}, "single quotes"),
        ('algo = "ppo"', {"algo": "sb3"}, "are for algo ppo"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(text, changes, cause, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        TrainSettings.from_toml(tmp_path / "a.toml", **changes)


@pytest.mark.slow
def test_widths_that_conflict_with_init_are_refused(tmp_path):
    with pytest.raises(ValueError, match="has move_layers"):
        train(TrainSettings(init=RUN, move_layers=[256], out=tmp_path, **TINY))


@pytest.mark.slow
def test_a_run_finds_its_opponent_again_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(RUN.parent)
    folder = train(TrainSettings(opponent=RUN.name, out=tmp_path / "run", **TINY))
    monkeypatch.chdir(tmp_path)
    resume(folder, steps=16)
    assert (folder / "metrics.csv").read_text().splitlines()[-1].startswith("16,")


@pytest.mark.slow
def test_stable_baselines_makes_the_environment_from_its_id():
    from stable_baselines3.common.env_util import make_vec_env

    assert make_vec_env("zwijn_agents:Zwijn-v0", 2).reset().shape == (2, 260)


def test_a_path_is_never_taken_for_a_built_in_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="no checkpoint"):
        train(TrainSettings(init=Path("champion"), **TINY))
