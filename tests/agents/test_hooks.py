"""The callback, checks at fixed steps, kept checkpoints and sampled play."""

import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from zwijn_agents import TrainSettings, load_agent, resume, train
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import BatchEnv

pytestmark = pytest.mark.slow


def steps_saved(folder):
    return json.loads((folder / "run.json").read_text())["steps"]


@pytest.mark.parametrize("algo", ["ppo", "sb3"])
def test_the_callback_gets_each_row_and_only_false_stops(algo, tiny, tmp_path):
    rows, answers = [], iter([None, 0, "", True, False])

    def callback(metrics):
        rows.append(dict(metrics))
        metrics.clear()
        return next(answers)

    folder = train(tiny(out=tmp_path, algo=algo, steps=10**6), callback=callback)
    assert len(rows) == 5
    assert read_metrics(folder) == [pytest.approx(row, rel=1e-4) for row in rows]
    assert steps_saved(folder) == rows[-1]["steps"]


def test_a_resume_after_a_callback_keeps_the_schedules(run, tiny, weights, tmp_path):
    folder = train(tiny(out=tmp_path), callback=lambda _: np.False_)
    assert steps_saved(resume(folder, callback=lambda _: False)) == 1024
    assert weights(resume(folder)) == weights(run)


def test_a_callback_that_raises_loses_nothing(run, tiny, weights, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tiny(out=tmp_path), callback=lambda metrics: 1 / (metrics["steps"] - 1024))
    assert steps_saved(tmp_path) == 1024
    assert weights(resume(tmp_path)) == weights(run)


def test_checks_fall_at_fixed_steps_whether_or_not_the_run_is_stopped(tiny, tmp_path):
    settings = tiny(out=tmp_path, steps=3584, check_steps=1000, check_matches=2, check_seconds=0)
    resume(train(settings, callback=lambda metrics: metrics["steps"] != 1536))
    checked = [row["steps"] for row in read_metrics(tmp_path) if "win_rate" in row]
    assert checked == [1024, 2048, 3072, 3584]


def test_checks_play_the_agent_that_is_named(tiny, tmp_path):
    rates = {}
    for name in ("random", "champion"):
        folder = train(tiny(out=tmp_path / name, check_against=name, check_matches=200))
        rates[name] = read_metrics(folder)[-1]["win_rate"]
    assert rates["champion"] + 0.3 < rates["random"]
    assert TrainSettings.from_toml(folder / "settings.toml").check_against == "champion-v1"
    with pytest.raises(ValueError, match="did you mean 'expert'"):
        train(tiny(out=tmp_path / "none", check_against="expart"))
    assert not (tmp_path / "none").exists()


def test_a_kept_checkpoint_is_the_policy_at_its_step(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, keep_steps=1000), callback=lambda m: m["steps"] < 1024)
    halfway = load_file(folder / "policy.safetensors")
    kept = sorted((resume(folder) / "checkpoints").iterdir())
    assert [path.name for path in kept] == ["1024.safetensors", "2048.safetensors"]
    np.testing.assert_equal(load_file(kept[0]), halfway)
    load_agent(kept[0])


def test_sampled_moves_follow_the_softmax_and_the_seed(checkpoint):
    step = BatchEnv(1, seed=2, num_players=2).reset()
    batch = step.observation.repeat(4000, axis=0), step.action_mask.repeat(4000, axis=0)
    first, again, other = (
        load_agent(checkpoint, seed, sample=True).act_batch(*batch) for seed in (1, 1, 2)
    )
    probs = load_agent(checkpoint).probabilities(*batch)[0]
    assert probs.max() < 0.9
    np.testing.assert_allclose(np.bincount(first, minlength=276) / 4000, probs, atol=0.03)
    assert first.tolist() == again.tolist() != other.tolist()


def test_the_flag_samples_checkpoints_and_leaves_the_built_in_players_alone(zwijn, checkpoint):
    def result(agent, *flags):
        return zwijn(
            "evaluate", agent, "expert", "--players=2", "--matches=20", "--json", *flags
        ).out

    assert result("champion", "--sample") == result("champion") != ""
    assert result(checkpoint, "--sample") == result(checkpoint, "--sample") != result(checkpoint)
