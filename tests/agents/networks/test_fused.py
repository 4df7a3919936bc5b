"""The fused kernels give the values and gradients of torch's own operations."""

import numpy as np
import pytest
import torch

from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks import Inputs, MoveScorer
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_env import BatchEnv


@pytest.mark.parametrize("width", [1, 13, 64])
def test_the_move_scorer_is_the_same_fused_and_plain(width):
    step = BatchEnv(50, seed=0).reset()
    inputs = Inputs(
        Decisions(step.observation, step.action_mask, np.arange(50)), torch.device("cpu")
    )
    torch.manual_seed(0)
    fused, plain = MoveScorer(move_layers=[width]), MoveScorer(move_layers=[width])
    for weight in fused.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    plain.load_state_dict(fused.state_dict())
    plain.head.append(torch.nn.Identity())
    slopes = torch.randn(len(inputs.move_rows))

    logits = fused(inputs), plain(inputs)
    assert [type(each.grad_fn).__name__ for each in logits] == [
        "_ScoreMovesBackward",
        "SqueezeBackward1",
    ]
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)
    for each in logits:
        each.backward(slopes)
    for ours, torchs in zip(fused.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(ours.grad, torchs.grad, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # fused, and as on a GPU
def test_the_log_softmax_is_that_of_each_row_alone(dtype):
    torch.manual_seed(0)
    counts = [3, 1, 0, 40, 2]
    logits = (torch.randn(sum(counts), dtype=dtype) * 5 + 200).requires_grad_()
    rows, slopes = torch.repeat_interleave(torch.tensor(counts)), torch.randn_like(logits)
    ours = log_softmax_by_row(logits, rows, len(counts))
    expected = torch.cat([row.log_softmax(0) for row in logits.split(counts)])
    torch.testing.assert_close(ours, expected, atol=1e-4, rtol=1e-5)
    gradients = (torch.autograd.grad(each, logits, slopes)[0] for each in (ours, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_a_logit_that_is_not_a_number_shows_in_its_row_alone():
    logits = torch.tensor([0, torch.nan, 0, 0])
    found = log_softmax_by_row(logits, torch.tensor([0, 0, 1, 1]), 2)
    assert found.isnan().tolist() == [True, True, False, False]
