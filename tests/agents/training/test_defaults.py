"""The defaults give way where they do not fit, and the plain preset never changes."""

from pathlib import Path

import pytest

from zwijn_agents import TrainSettings, resume, train
from zwijn_agents.training import PPO

FORMATS = Path(__file__).parents[2] / "data" / "formats"


def chosen(settings, *names):
    return tuple(getattr(settings, name) for name in names)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {"policy": "race-scorer", "critic": "match", "optimiser": "soap", "magnet": 0}),
        ({"steps": 1_000_000}, {"games": 1024, "rollout_steps": 4, "learning_rate": 0.02}),
        ({"minutes": 1 / 3, "steps": 10**9}, {"games": 1024}),
        ({"minutes": 0.5}, {"games": 2048, "rollout_steps": 8, "learning_rate": 0.01}),
        ({"steps": 1000, "init": "champion-v0"}, {"games": 2048, "learning_rate": 0.003}),
        ({"steps": 1000, "preset": "plain"}, {"rollout_steps": 32, "learning_rate": 0.005}),
        ({"reward": "points"}, {"critic": "round", "critic_layers": (128, 64)}),
        ({"points_weight": 0.1}, {"critic": "round", "advantages": "paired"}),
        ({"move_layers": 512}, {"learning_rate": 0.003}),
        ({"policy": "mine:Net"}, {"prune": 0, "learning_rate": 0.003, "critic": "match"}),
        ({"init": "champion-v0"}, {"policy": None, "critic": None, "learning_rate": 0.003}),
        ({"mini": True}, {"critic": "perceptron", "magnet": 1}),
        ({"rounds": 2, "max_turns": 10}, {"critic": "perceptron", "magnet": 1}),
        ({"mini": True, "magnet": 0, "critic": "match"}, {"critic": "match", "magnet": 0}),
        ({"mini": True, "preset": "plain"}, {"critic": "round", "magnet": 0}),
        ({"policy": "Perceptron", "preset": "plain"}, {"epochs": 3, "learning_rate": 8e-4}),
        ({"algo": "sb3"}, {"reward": "points", "games": 256, "rollout_steps": 32}),
        ({"entropy": 0}, {"final_entropy": 0}),
    ],
    ids=str,
)
def test_a_default_gives_way(given, expected):
    assert chosen(TrainSettings(**given), *expected) == tuple(expected.values())


def test_the_plain_preset_is_what_the_first_release_trained():
    first = TrainSettings.from_toml(FORMATS / "run-1" / "settings.toml").to_dict()
    plain = TrainSettings(preset="plain").to_dict()
    tiny = {"steps", "minutes", "players", "games", "rollout_steps", "check_matches"}
    differing = {name for name in plain if plain[name] != first[name]}
    assert differing == tiny | {"situation_layers", "move_layers", "critic_layers"}
    assert (first["policy"], first["critic"], first["prune"]) == ("move-scorer", "round", 0)


@pytest.mark.parametrize(
    "flag", [{"preset": "plain"}, {"reward": "points"}, {"policy": "recurrent"}], ids=str
)
def test_a_runs_file_with_a_flag_is_its_command_with_that_flag(flag, run, tiny):
    again = TrainSettings.from_toml(run / "settings.toml", **flag)
    # The run gave these steps, but its file cannot tell them from the default.
    assert again.replace(rollout_steps=8) == tiny(**flag)


def test_a_setting_that_the_algorithm_lacks_is_refused_though_it_is_a_default_elsewhere():
    with pytest.raises(ValueError, match="advantages is a setting of algo ppo"):
        TrainSettings(algo="sb3", advantages="paired")


def test_a_rising_entropy_bonus_outlasts_a_resume(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, entropy=0, final_entropy=TrainSettings().final_entropy))
    stored = TrainSettings.from_toml(resume(folder, steps=2560) / "settings.toml")
    assert stored.final_entropy > stored.entropy


@pytest.mark.parametrize(("first", "second"), [(10**6, 10**7), (10**7, 10**6)])
def test_a_new_budget_leaves_a_run_its_defaults(first, second, tmp_path):
    settings = TrainSettings(players=2, steps=first, threads=1, check_matches=0, out=tmp_path)
    train(settings, callback=lambda _: False)
    resume(tmp_path, steps=second, callback=lambda _: False)
    stored = TrainSettings.from_toml(tmp_path / "settings.toml")
    names = "games", "rollout_steps", "learning_rate"
    assert stored.steps == second
    assert chosen(stored, *names) == chosen(settings, *names)
    assert chosen(stored, *names) != chosen(TrainSettings(steps=second), *names)
    for change in ({"preset": "plain"}, {"policy": "perceptron"}):  # and they still give way
        changed = TrainSettings.from_toml(tmp_path / "settings.toml", **change)
        assert chosen(changed, *names) == chosen(TrainSettings(**change), *names)


@pytest.mark.parametrize(
    ("given", "steps", "preset"),
    [
        ({"steps": 1000}, 10**7, "strong"),
        ({"steps": 10**7}, 1000, "brief"),
        ({"steps": 1000, "preset": "strong"}, 2000, "strong"),
        ({"steps": 1000, "preset": "plain"}, 10**7, "plain"),
    ],
)
def test_a_files_preset_follows_a_new_budget_unless_it_was_chosen(given, steps, preset, tmp_path):
    (file := tmp_path / "settings.toml").write_text(TrainSettings(**given).to_toml())
    assert TrainSettings.from_toml(file, steps=steps) == TrainSettings(steps=steps, preset=preset)


def test_an_algorithm_with_its_own_rewards_gets_the_round_critic(tiny, tmp_path):
    class Doubled(PPO):
        def rewards(self, step):
            return 2 * super().rewards(step)

    stored = TrainSettings.from_toml(train(tiny(out=tmp_path, algo=Doubled)) / "settings.toml")
    assert chosen(stored, "critic", "critic_layers") == ("round", (128, 64))
