"""Training and playing mean the same in any caller's program, or say that they do not."""

import contextlib
import json
import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from zwijn_agents import TrainingError, TrainSettings, exploit, load_agent, resume, train
from zwijn_agents._storage.checkpoints import read_checkpoint, write_checkpoint
from zwijn_agents.networks import Perceptron
from zwijn_env import BatchEnv, GameConfig, InputError

slow = pytest.mark.slow


class WithDropout(Perceptron):
    def forward(self, inputs):
        return torch.dropout(super().forward(inputs), 0.5, self.training)


@slow
@pytest.mark.parametrize("settings", [{}, {"policy": WithDropout}, {"algo": "sb3"}])
def test_runs_in_threads_end_as_a_lone_run_does(settings, tiny, weights, tmp_path):
    def learned(name):
        return weights(train(tiny(out=tmp_path / name, threads=1, **settings)))

    generator = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(learned, "abc"))
    assert together == [learned("alone")] * 3
    assert torch.equal(torch.get_rng_state(), generator)


@contextlib.contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@slow
@pytest.mark.parametrize(
    "habit", [torch.no_grad, torch.inference_mode, float64, lambda: torch.autocast("cpu")]
)
def test_the_callers_torch_modes_change_nothing(habit, run, tiny, weights, tmp_path):
    step = BatchEnv(16, seed=0).reset()

    def answers():
        agents = [load_agent(name, seed=0) for name in ("champion", "search:2", tmp_path / "own")]
        return [agent.probabilities(step.observation, step.action_mask) for agent in agents]

    with habit():
        assert weights(train(tiny(out=tmp_path / "run"))) == weights(run)
        train(tiny(out=tmp_path / "own", policy=WithDropout, steps=1))
        found = answers()
    np.testing.assert_equal(found, answers())


@slow
def test_in_bfloat16_the_logits_and_the_values_are_float32():
    from zwijn_agents._training import warm_start
    from zwijn_agents._weights import CHAMPION
    from zwijn_agents.training._games import TrainingGames
    from zwijn_agents.training._learner import Learner

    start, found = read_checkpoint(CHAMPION), []
    settings = warm_start.fit_settings(TrainSettings(init="champion"), start)
    games, champion = TrainingGames(settings, np.arange(1)), load_agent("champion")
    for _ in range(20):
        games.play(champion.act_batch(*games.observe()))
    decisions = games.decisions()[1]
    for precision in ("bfloat16", "float32"):
        learner = Learner(replace(settings, precision=precision), torch.device("cpu"))
        warm_start.copy_weights(learner, start, "champion")
        found.append(
            learner.log_probs([decisions], np.zeros((len(decisions), 0), "f4"))[0].detach()
        )
    np.testing.assert_allclose(*found, atol=1e-4)
    states = learner.tensor(games.states().describe())
    with torch.autocast("cpu"):
        values = learner.critic(states)
    assert (values != values.bfloat16()).float().mean() > 0.9  # they have float32's digits


@pytest.mark.parametrize("name", ["greedy", "expert", "champion", "search:2"])
@pytest.mark.parametrize(
    "change",
    [lambda x: (x - x.mean(0)) / (x.std(0) + 1e-8), lambda x: x / 2, lambda x: x.clip(0, 1)],
)
def test_an_observation_that_a_wrapper_has_changed_gets_one_warning(name, change):
    step, agent = BatchEnv(8, seed=0).reset(), load_agent(name)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            agent.act_batch(change(step.observation), step.action_mask)
    assert ["cannot be an observation" in str(warning.message) for warning in caught] == [True]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["greedy", "expert", "champion-v0", "champion-v1"])
def test_numbers_that_are_no_observation_crash_no_agent(name):
    """Compiled code checks no index, so a table must never be read by a number that came in."""
    rng, agent = np.random.default_rng(0), load_agent(name)
    step = BatchEnv(64, seed=0).reset()
    changed = [rng.permutation(step.observation), -step.observation]
    changed += [rng.normal(0, size, step.observation.shape) for size in (0.2, 1, 1e3, 1e20)]
    for observations in changed:
        actions = agent.act_batch(observations, step.action_mask)
        assert step.action_mask[np.arange(64), actions].all()
        for seen, mask in zip(observations.astype("f4"), step.action_mask, strict=True):
            assert mask[agent.act({"observation": seen, "action_mask": mask})]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("players", [2, 6])
def test_a_real_observation_gets_no_warning(players, positions, observe):
    config = GameConfig(players, rounds=100, grunt="manual", max_turns=9999, deck={"boar": 12})
    agent = load_agent("expert")
    for observation, mask in zip(*observe(positions(config), config), strict=True):
        assert mask[agent.act({"observation": observation, "action_mask": mask})]


def test_a_default_never_raises_the_entropy_that_was_asked_for(monkeypatch):
    assert TrainSettings(entropy=0).final_entropy == 0
    assert TrainSettings(entropy=0.002, algo="sb3").final_entropy == 0.002
    assert TrainSettings(entropy=0, final_entropy=0.01).final_entropy == 0.01

    def tell(settings, **_):
        raise LookupError(settings.final_entropy)

    monkeypatch.setattr("zwijn_agents._studies.exploit.train", tell)
    with pytest.raises(LookupError, match=r"^0\.0$"):
        exploit("greedy", entropy=0)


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


@slow
@pytest.mark.parametrize("name", ["policy.safetensors", "trainer.safetensors"])
def test_a_file_whose_second_half_is_zeros_is_refused(name, run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    size = (folder / name).stat().st_size
    for length in (size // 2, size):
        os.truncate(folder / name, length)
    with pytest.raises(InputError, match=rf"{name} is damaged.*sha256"):
        (load_agent if name.startswith("policy") else resume)(folder)


def test_an_untrained_checkpoint_gets_a_warning(checkpoint, tmp_path):
    write_checkpoint(tmp_path / "new", read_checkpoint(checkpoint)._replace(steps=0))
    with pytest.warns(UserWarning, match="0 steps"):
        load_agent(tmp_path / "new")


def test_the_warning_about_another_table_size_names_the_flag(zwijn, checkpoint):
    status, out, err = zwijn("evaluate", checkpoint, "--matches=4", "--json")
    assert (status, json.loads(out)["num_players"]) == (0, 4)
    assert "--players 2" in err


@slow
@pytest.mark.parametrize(
    "size", [{"games": 16, "batch_size": 127}, {"games": 1, "rollout_steps": 1}]
)
def test_sb3_trains_where_a_minibatch_would_hold_one_move(size, tiny, tmp_path):
    folder = train(tiny(out=tmp_path, algo="sb3", steps=1, **size))
    assert all(np.isfinite(w).all() for w in load_file(folder / "policy.safetensors").values())


@slow
def test_an_sb3_opponent_is_found_again_from_another_folder(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(train(tiny(out=tmp_path / "één", algo="sb3", steps=1)))
    folder = train(tiny(out=tmp_path / "run", opponent="sb3:model.zip", steps=1))
    monkeypatch.chdir(tmp_path)
    assert json.loads((resume(folder, steps=1024) / "run.json").read_text())["steps"] == 1024


def fails_with(message):
    def fail(*_):
        raise RuntimeError(message)

    return fail


@slow
@pytest.mark.parametrize(
    ("device", "machine", "cause"),
    [
        ("cuda", {"backends.cuda.is_built": lambda: False}, "built without CUDA"),
        ("cuda", {"cuda.init": fails_with("The NVIDIA driver\nis too old")}, "driver is too old"),
        ("cuda:1", {"cuda.device_count": lambda: 1}, "number 1 is wanted, and torch sees 1"),
        ("cuda", {"cuda.device_count": lambda: 1}, "out of memory"),
        ("cuda:0", {"LOCAL_WORLD_SIZE": "2"}, "all ranks of torchrun on one GPU"),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_one_message_with_the_cause(
    device, machine, cause, zwijn, tiny_flags, monkeypatch
):
    usual = {"backends.cuda.is_built": lambda: True, "cuda.device_count": lambda: 0}
    usual["cuda.set_device"] = fails_with("CUDA error: out of memory")
    for name, value in (usual | machine).items():
        monkeypatch.setenv(name, value) if name.isupper() else monkeypatch.setattr(
            f"torch.{name}", value
        )
    status, _, err = zwijn("train", *tiny_flags, "--device", device)
    assert (status, len(err.splitlines()), list(Path().iterdir())) == (2, 1, [])
    assert cause in err


@slow
def test_running_out_of_memory_while_learning_is_one_message(tiny, before_update, tmp_path):
    before_update(2, fails_with("CUDA out of memory. Tried to allocate 2 GiB"))
    with pytest.raises(TrainingError, match="lower games"):
        train(tiny(out=tmp_path))


def test_a_files_final_entropy_does_not_raise_an_entropy_given_beside_it(tmp_path):
    (tmp_path / "a.toml").write_text(TrainSettings().to_toml())
    assert TrainSettings.from_toml(tmp_path / "a.toml", entropy=0, algo="PPO").final_entropy == 0


@slow
def test_init_says_so_when_it_overrides_widths_that_were_given(tiny, tmp_path):
    with pytest.warns(UserWarning, match="has move_layers") as caught:
        train(tiny(out=tmp_path, init="champion", move_layers="64", steps=1))
    assert len(caught) == 1


def test_a_run_with_a_built_in_name_is_not_passed_over_in_silence(
    checkpoint, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoint.parent, "champion")
    with pytest.warns(UserWarning, match=r"write \./champion"):
        load_agent("champion")
