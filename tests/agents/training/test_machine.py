"""Training on any device and precision, and within any caller's program."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from safetensors.numpy import load_file

from zwijn_agents import TrainingError, load_agent, resume, train
from zwijn_agents._storage import runs
from zwijn_agents.networks import Perceptron
from zwijn_agents.training import PPO, _machine
from zwijn_agents.training._machine import divide_cores, torch_for_training
from zwijn_env import BatchEnv

pytestmark = pytest.mark.slow


class WithDropout(Perceptron):
    def forward(self, inputs):
        return torch.dropout(super().forward(inputs), 0.5, self.training)


@contextlib.contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def fails_with(message):
    def fail(*_):
        raise RuntimeError(message)

    return fail


def test_bfloat16_computes_with_the_present_weights(self_play):
    with torch_for_training(1, torch.device("cpu")):
        ppo = self_play(precision="bfloat16").ppo
        states = ppo.setup.games
        before = ppo._estimate(states).values
        next(ppo.critic.parameters()).data.neg_()
        assert (ppo._estimate(states).values != before).any()


def test_bfloat16_can_be_forced_and_saves_float32(tiny, weights, tmp_path):

    low, full = (
        train(tiny(out=tmp_path / precision, precision=precision, steps=1))
        for precision in ("bfloat16", "float32")
    )
    assert weights(low) != weights(full)
    for tensor in load_file(low / "policy.safetensors").values():
        assert tensor.dtype == np.float32
        assert np.isfinite(tensor).all()


def test_cuda_without_a_gpu_is_refused(zwijn, tiny_flags, monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 0)
    status, _, err = zwijn("train", *tiny_flags, "--device=cuda")
    assert status == 2
    assert "cuda is not available" in err
    assert not list(tmp_path.iterdir())


def test_training_leaves_torch_as_it_found_it(tiny, tmp_path):
    import torch

    threads, generator = torch.get_num_threads(), torch.get_rng_state()
    train(tiny(out=tmp_path, steps=1, threads=threads + 1))
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), generator)


def test_auto_means_float32_on_a_processor(tiny, weights, tmp_path):
    auto, full = (train(tiny(out=tmp_path / name, precision=name)) for name in ("auto", "float32"))
    assert weights(auto) == weights(full)


@pytest.mark.parametrize("settings", [{}, {"policy": WithDropout}, {"algo": "sb3"}])
def test_runs_in_threads_end_as_a_lone_run_does(settings, tiny, weights, tmp_path):
    def learned(name):
        return weights(train(tiny(out=tmp_path / name, threads=1, **settings)))

    generator = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(learned, "abc"))
    assert together == [learned("alone")] * 3
    assert torch.equal(torch.get_rng_state(), generator)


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


def test_in_bfloat16_the_logits_and_the_values_are_float32(self_play):
    found = []
    for precision in ("float32", "bfloat16"):
        run = self_play(precision=precision, init="champion-v1")
        games = run.ppo.setup.games
        with torch.no_grad():
            found.append(run.ppo._choose(games).move_log_probs)
    np.testing.assert_allclose(*found, atol=1e-4)
    with torch.no_grad():
        games.step(run.ppo._choose(games).actions)
    values = torch.from_numpy(run.ppo._estimate(games).values)
    assert (values != values.bfloat16()).float().mean() > 0.9  # they have float32's digits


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


def test_running_out_of_memory_while_learning_is_one_message(tiny, before_update, tmp_path):
    before_update(2, fails_with("CUDA out of memory. Tried to allocate 2 GiB"))
    with pytest.raises(TrainingError, match="lower games"):
        train(tiny(out=tmp_path))


@pytest.mark.parametrize(
    ("changes", "processes_and_threads"),
    [
        ({}, (4, 2)),
        ({"games": 4096}, (8, 1)),
        ({"games": 64}, (1, 4)),
        ({"threads": 2}, (2, 1)),
        ({"steps": 1000}, (1, 1)),
        ({"algo": "sb3"}, (1, 4)),
    ],
)
def test_a_run_divides_eight_cores_by_its_games(changes, processes_and_threads, tiny, monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    monkeypatch.setattr(_machine, "_callers_threads", lambda: 8)
    settings = tiny(**{"games": 1024, "steps": 10**7} | changes)
    assert divide_cores(settings, None, torch.device("cpu")) == processes_and_threads


@pytest.mark.parametrize(("before", "processes"), [("cpu", 1), ("cuda", 2)])
def test_a_run_keeps_its_one_process_unless_it_has_left_a_gpu(before, processes, tiny):
    settings = tiny(games=1024, steps=10**7, threads=2)
    stored, ranks = settings.to_dict() | {"device": before}, [{"positions": [[{}] * 1024]}]
    saved = runs.TrainerState(runs.Progress(), {}, None, stored, ranks)
    assert divide_cores(settings, saved, torch.device("cpu"))[0] == processes


@pytest.fixture
def divided(tiny, monkeypatch):
    """Makes the settings of a tiny run that two processes share."""
    monkeypatch.setattr(_machine, "_LEAST_GAMES", 32)
    monkeypatch.setattr(_machine, "_SHORT_STEPS", 0)
    return lambda **changes: tiny(threads=2, **changes)


def test_two_processes_share_the_games_and_resume_exactly(divided, weights, tmp_path):
    seen = []
    whole = train(divided(out=tmp_path / "whole"), callback=seen.append)
    assert [row["steps"] for row in seen] == [512, 1024, 1536, 2048]
    ranks = runs.load_trainer_state(whole).ranks
    assert [len(rank["positions"][0]) for rank in ranks] == [32, 32]
    assert ranks[0]["positions"] != ranks[1]["positions"]
    stopped = train(divided(out=tmp_path / "stopped"), callback=lambda row: row["steps"] < 1024)
    assert weights(stopped) != weights(whole) == weights(resume(stopped))


def test_an_error_in_another_process_is_raised_here_with_the_work_saved(divided, tmp_path):
    class Failing(PPO):
        def __init__(self, setup, home=os.getpid()):  # noqa: B008
            super().__init__(setup)
            self.is_away = os.getpid() != home

        def after_update(self):
            if self.is_away and self.share_done >= 0.5:
                raise KeyError("away")

    with pytest.raises(KeyError, match="away"):
        train(divided(algo=Failing, out=tmp_path))
    assert runs.load_trainer_state(tmp_path).progress.steps == 1024
    children = [child.cmdline() for child in psutil.Process().children()]
    assert not [words for words in children if "popen_loky" in str(words)]
