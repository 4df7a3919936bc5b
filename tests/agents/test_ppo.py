"""PPO's loss and advantages, against cases that are small enough to work out on paper."""

from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from zwijn_agents import seat_returns
from zwijn_agents._training.paired import draw_alternatives
from zwijn_agents._training.rollout import Minibatch
from zwijn_agents._training.update import _measure
from zwijn_agents.features._legal import LegalMoves

# Two decisions, of two and of three legal moves.
OLD, NEW = [0.5, 0.5, 0.2, 0.3, 0.5], [0.75, 0.25, 0.1, 0.33, 0.57]


def loss_terms(chosen, advantages):
    """Each term of the loss, and the policy loss's gradient by the new log-probabilities."""
    log_probs = torch.tensor(NEW).log().requires_grad_()
    values, returns = torch.tensor([[0.5, -0.5], [0, 0]]), torch.tensor([[1, -1], [0.1, -0.3]])
    learner = SimpleNamespace(log_probs=lambda _: log_probs, values=lambda _: values)
    inputs = SimpleNamespace(situations=[0, 1])
    given = torch.tensor(OLD).log(), torch.tensor(chosen), torch.tensor(advantages), None, returns
    terms = _measure(learner, Minibatch(inputs, *given), clip=0.2)
    terms[0].backward()
    return terms.tolist(), log_probs.grad.tolist()


@pytest.mark.parametrize(
    ("chosen", "advantages", "loss", "gradient"),
    [
        # The ratios are 1.5, 0.5, 0.5, 1.1 and 1.14. A ratio is clipped only where that costs.
        ([0, 3], [2.0, 1.0], -(1.2 * 2 + 1.1) / 2, [0, 0, 0, -0.55, 0]),
        ([0, 4], [-2.0, -1.0], (1.5 * 2 + 1.14) / 2, [1.5, 0, 0, 0, 0.57]),
        ([1, 2], [2.0, -1.0], -(0.5 * 2 - 0.8) / 2, [0, -0.5, 0, 0, 0]),
    ],
)
def test_the_clipped_policy_loss_and_its_gradient(chosen, advantages, loss, gradient):
    terms, found = loss_terms(chosen, advantages)
    assert terms[0] == pytest.approx(loss, abs=1e-6)
    assert found == pytest.approx(gradient, abs=1e-6)


def test_the_value_loss_the_entropy_and_the_kl_are_per_decision():
    (_, value_loss, entropy, kl), _ = loss_terms([0, 3], [1.0, 1.0])
    assert value_loss == pytest.approx((0.25 + 0.25 + 0.01 + 0.09) / 2)
    assert entropy == pytest.approx((0.562335 + 0.916525) / 2, abs=1e-5)
    first = 0.5 * log(0.5 / 0.75) + 0.5 * log(0.5 / 0.25)
    second = 0.2 * log(2) + 0.3 * log(0.3 / 0.33) + 0.5 * log(0.5 / 0.57)
    assert kl == pytest.approx((first + second) / 2, abs=1e-6)


def test_gae_credits_a_loss_on_the_other_seats_turn_and_stops_at_the_rounds_end():
    """Seat 0 moves, seat 1 goes out, and seat 0 begins the next round. λ is a half."""
    players, done = [[0], [1], [0]], [[False], [True], [False]]
    rewards = [[[0, 0]], [[-1, 1]], [[0, 0]]]
    values = [[[0.2, -0.2]], [[-0.4, 0.4]], [[0.1, -0.1]], [[0.3, -0.3]]]
    advantages, returns = seat_returns(players, rewards, done, values, gae_lambda=0.5)
    # The first return is half of the real outcome, -1, and half of the critic's next value, -0.4.
    np.testing.assert_allclose(returns[:, 0], [[-0.7, 0.7], [-1, 1], [0.3, -0.3]], atol=1e-6)
    np.testing.assert_allclose(advantages[:, 0], [-0.9, 0.6, 0.2], atol=1e-6)


def test_a_paired_advantage_is_the_weighted_lead_and_the_alternative_gets_its_opposite():
    legal, chosen = LegalMoves.of(np.arange(276)[None] < 2), np.array([1])
    other = draw_alternatives(legal, np.log([0.8, 0.2]), chosen, np.random.default_rng(0))
    moves, advantages = other.advantages(chosen, np.array([0.5]))
    assert moves.tolist() == [1, 0]
    np.testing.assert_allclose(advantages, [0.8 * 0.2 * 0.5, -0.8 * 0.2 * 0.5])
