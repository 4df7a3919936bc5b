"""These need a GPU, and are skipped without one."""

import math
from pathlib import Path

import pytest
import torch

from zwijn_agents import evaluate, exploit, resume, train, train_seeds
from zwijn_agents._storage.runs import read_metrics

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

KINDS = [
    {},
    {"preset": "plain"},
    {"precision": "float32"},
    {"policy": "perceptron", "critic": "perceptron"},
    {"policy": "recurrent", "pool_share": 0.5, "pool_every": 1},
    {"init": "champion", "players": "2-6", "variants": "random", "lookahead": 2},
    {"opponent": "champion"},
    {"mini": True},
    {"algo": "sb3"},
    {"algo": "examples.guess_the_hand:GuessTheHand"},
    {"algo": "examples.moving_average:Pulled"},
    {"algo": "examples.shaped_reward:FewerCards"},
    {"policy": "examples.attention_policy:CardAttention", "precision": "bfloat16"},
]


@pytest.mark.parametrize("changes", KINDS, ids=str)
def test_a_run_moves_between_the_gpu_and_the_processor(changes, tiny, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    settings = tiny(device="cuda", check_matches=8, out=tmp_path, **changes)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    train(settings)
    assert torch.cuda.max_memory_allocated() > before
    resume(tmp_path, device="cpu", steps=4096)
    resume(tmp_path, device="cuda", steps=6144)
    last = read_metrics(tmp_path)[-1]
    assert last["steps"] >= 6144
    assert all(map(math.isfinite, last.values()))
    assert evaluate([tmp_path, "random"], settings.tables[0], matches=8).matches == 8


@pytest.mark.parametrize("preset", ["strong", "plain"])
def test_the_gpu_computes_what_the_processor_does(preset, tiny, tmp_path):
    settings = tiny(preset=preset, precision="float32", steps=512)
    on_cpu, on_gpu = (
        read_metrics(train(settings.replace(device=device, out=tmp_path / device)))[0]
        for device in ("cpu", "cuda")
    )
    for name in "entropy", "value_loss", "grad_norm":
        assert on_gpu[name] == pytest.approx(on_cpu[name], rel=0.02)


def test_it_learns_in_bfloat16(tiny, tmp_path):
    settings = tiny(device="cuda", games=1024, steps=400_000, out=tmp_path)
    result = evaluate([train(settings), "greedy"], settings.tables[0], matches=1000)
    assert result.agents[0].win_rate > 0.65


def test_seeds_share_a_gpu(tiny, tmp_path):
    train_seeds(tiny(device="cuda", out=tmp_path), "0-1")
    assert [read_metrics(run)[-1]["steps"] for run in tmp_path.glob("seed-*")] == [2048] * 2


def test_a_best_response_trains_on_it(tmp_path):
    exploit("greedy", 8, device="cuda", games=64, steps=2048, out=tmp_path)
    assert read_metrics(tmp_path)[-1]["steps"] >= 2048
