"""PPO's loss and advantages, against cases that are small enough to work out on paper."""

from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings, seat_returns
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.training._minibatches import Minibatch
from zwijn_agents.training._paired import Alternatives, draw_alternatives, outcomes
from zwijn_agents.training._ppo import PPO, Rollout, Transition, Valued

# Two decisions, of two and of three legal moves.
OLD, NEW = [0.5, 0.5, 0.2, 0.3, 0.5], [0.75, 0.25, 0.1, 0.33, 0.57]


def decisions(*counts):
    masks = np.arange(276) < np.array(counts)[:, None]
    return Decisions(np.zeros((len(counts), 260), np.float32), masks, np.arange(len(counts)))


def ppo(learner, **settings):
    return PPO(TrainSettings(**settings), learner, *[None] * 5)


def loss_terms(chosen, advantages):
    """The loss and its terms, and the policy loss's gradient by the new log-probabilities."""
    log_probs = torch.tensor(NEW).log().requires_grad_()
    values, returns = torch.tensor([[0.5, -0.5], [0, 0]]), torch.tensor([[1, -1], [0.1, -0.3]])
    learner = SimpleNamespace(log_probs=lambda *_, **__: (log_probs, None), values=lambda _: values)
    given = torch.tensor(OLD).log(), torch.tensor([chosen]), torch.tensor([advantages])
    batch = Minibatch([decisions(2, 3)], None, *given, None, returns)
    loss, terms = ppo(learner, clip=0.2, kl_penalty=3).loss(batch, entropy_bonus=0.5)
    terms["policy_loss"].backward()
    return [
        term.item() for term in (*terms.values(), ppo(learner).value_loss(batch), loss)
    ], log_probs.grad.tolist()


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
    (policy_loss, entropy, kl, value_loss, loss), _ = loss_terms([0, 3], [1.0, 1.0])
    assert value_loss == pytest.approx((0.25 + 0.25 + 0.01 + 0.09) / 2)
    assert entropy == pytest.approx((0.562335 + 0.916525) / 2, abs=1e-5)
    first = 0.5 * log(0.5 / 0.75) + 0.5 * log(0.5 / 0.25)
    second = 0.2 * log(2) + 0.3 * log(0.3 / 0.33) + 0.5 * log(0.5 / 0.57)
    assert kl == pytest.approx((first + second) / 2, abs=1e-6)
    assert loss == pytest.approx(policy_loss - 0.5 * entropy + 3 * kl, abs=1e-6)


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
    assert moves.tolist() == [[1], [0]]
    np.testing.assert_allclose(advantages[:, 0], [0.8 * 0.2 * 0.5, -0.8 * 0.2 * 0.5])


@pytest.mark.parametrize(
    ("lookahead", "expected"),
    [(0, [1, 2, 3, 10, 5, 6]), (1, [2, 3, 3, 10, 6, 6]), (9, [3, 3, 3, 10, 6, 6])],
)
def test_a_move_is_judged_later_but_within_its_round_and_its_rollout(lookahead, expected):
    """The third move ends a round. The fourth ends another and the match, which pays 10."""
    ended, done = (np.isin(np.arange(6), steps)[:, None] for steps in ([2, 3], [3]))
    found = outcomes(10.0 * done[..., None], done, ended, np.arange(7)[:, None, None], lookahead)
    assert found.ravel().tolist() == expected


@pytest.mark.parametrize("paired", [False, True])
def test_a_rollout_becomes_normalised_advantages_and_targets_from_the_mover_on(paired):
    """The steps of the GAE test, in which the last move is forced."""
    values = np.array([[[0.2, -0.2]], [[-0.4, 0.4]], [[0.1, -0.1]], [[0.3, -0.3]]], np.float32)
    seats = np.array([[[0, 1]], [[1, 0]], [[0, 1]], [[1, 0]]])
    steps, nothing = [], np.zeros((1, 2))
    for count, rewards in (2, nothing), (3, np.array([[-1, 1]])), (1, nothing):
        other = Alternatives(np.array([count - 1]), np.array([0.25]), nothing, np.array([False]))
        turn = decisions(count), None, None, None, np.array([0])
        done = rewards.any(axis=1)
        steps.append(Transition(*turn, other if paired else None, rewards, done, done))
    states = [Valued(None, *state) for state in zip(seats, values, strict=True)]
    rollout = Rollout(steps, states, [Valued(None, None, nothing + 0.2)] * 3)
    learner = SimpleNamespace(tensor=np.asarray, policy=SimpleNamespace(memory_size=0))
    minibatches = ppo(learner, gae_lambda=0.5).advantages(rollout)
    mean, std = -1 / 30, 0.634210  # of -0.9, 0.6 and 0.2
    expected = [[-0.9 - mean], [0.6 - mean], [0]]
    if paired:  # the moves led to -0.4 and to 1, and their alternatives to 0.2
        expected = [[-0.15, 0.15], [0.2, -0.2], [0, 0]]
    found = [batch.advantages[:, 0] * std for batch in minibatches]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    targets = [batch.returns[0] for batch in minibatches]
    np.testing.assert_allclose(targets, [[-0.7, 0.7], [1, -1], [0.3, -0.3]], atol=1e-6)
