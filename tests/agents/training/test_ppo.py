"""PPO's loss and advantages, against cases that are small enough to work out on paper."""

from math import log

import numpy as np
import pytest
import torch

from zwijn_agents import seat_returns
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.training._batches import Batch, pruned
from zwijn_agents.training._paired import Alternatives
from zwijn_agents.training._ppo import PPO, Choice, Estimate, Rollout
from zwijn_env import BatchEnv, InputError

# Two decisions, of two and of three legal moves.
OLD, NEW = [0.5, 0.5, 0.2, 0.3, 0.5], [0.75, 0.25, 0.1, 0.33, 0.57]


def decisions(*counts):
    masks = np.arange(276) < np.array(counts)[:, None]
    return Decisions(np.zeros((len(counts), 260), np.float32), masks, np.arange(len(counts)))


@pytest.fixture
def loss_terms(self_play):
    """Gives the loss and its terms, and the policy loss's gradient by the log-probabilities."""
    ppo, terms = self_play(clip=0.2, kl_penalty=3, entropy=0.5).ppo, {}
    ppo._values, ppo._log = lambda values, learning: values, terms.__setitem__

    def work_out(chosen, advantages):
        log_probs = torch.tensor(NEW).log().requires_grad_()
        given = torch.tensor([chosen]), torch.tensor(OLD).log(), torch.tensor(advantages)
        values, returns = torch.tensor([[[0.5, -0.5], [0, 0]], [[1, -1], [0.1, -0.3]]])
        batch = Batch(decisions(2, 3), None, None, *given, values, returns, log_probs)
        loss, _ = ppo.loss(batch), ppo.value_loss(batch)
        terms["policy_loss"].backward()
        return [term.item() for term in (*terms.values(), loss)], log_probs.grad.tolist()

    return work_out


@pytest.mark.parametrize(
    ("chosen", "advantages", "loss", "gradient"),
    [
        # The ratios are 1.5, 0.5, 0.5, 1.1 and 1.14. A ratio is clipped only where that costs.
        ([0, 3], [2.0, 1.0], -(1.2 * 2 + 1.1) / 2, [0, 0, 0, -0.55, 0]),
        ([0, 4], [-2.0, -1.0], (1.5 * 2 + 1.14) / 2, [1.5, 0, 0, 0, 0.57]),
        ([1, 2], [2.0, -1.0], -(0.5 * 2 - 0.8) / 2, [0, -0.5, 0, 0, 0]),
    ],
)
def test_the_clipped_policy_loss_and_its_gradient(chosen, advantages, loss, gradient, loss_terms):
    terms, found = loss_terms(chosen, advantages)
    assert terms[0] == pytest.approx(loss, abs=1e-6)
    assert found == pytest.approx(gradient, abs=1e-6)


def test_the_value_loss_the_entropy_and_the_kl_are_per_decision(loss_terms):
    (policy_loss, entropy, kl, clipped, value_loss, loss), _ = loss_terms([0, 3], [1.0, 1.0])
    assert clipped == 0.5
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


@pytest.mark.parametrize("paired", [False, True])
def test_a_rollout_becomes_normalised_advantages_and_targets_from_the_mover_on(paired, self_play):
    """The steps of the GAE test, in which the last move is forced."""
    values = np.array([[[0.2, -0.2]], [[-0.4, 0.4]], [[0.1, -0.1]], [[0.3, -0.3]]], np.float32)
    seats = np.array([[[0, 1]], [[1, 0]], [[0, 1]], [[1, 0]]])
    rewards = np.array([[[0, 0]], [[-1, 1]], [[0, 0]]], np.float32)
    done, first = rewards.any(axis=2), np.array([0])
    choices = [Choice(None, decisions(count), None, None, None, first) for count in (2, 3, 1)]
    estimates = [Estimate(None, *state) for state in zip(seats, values, strict=True)]
    ppo = self_play(gae_lambda=0.5, advantages="paired" if paired else "gae", prune=0).ppo
    instead = np.full((1, 2), 0.2)
    ppo._alternatives = [
        Alternatives(np.array([move]), np.array([0.25]), rewards[0], done[0], instead)
        for move in (1, 2, 0)
    ]
    minibatches = ppo._make_batches(Rollout(choices, estimates, rewards, done, done))
    mean, std = -1 / 30, 0.634210  # of -0.9, 0.6 and 0.2
    expected = [[-0.9 - mean], [0.6 - mean], [0]]
    if paired:  # the moves led to -0.4 and to 1, and their alternatives to 0.2
        expected = [[-0.15, 0.15], [0.2, -0.2], [0, 0]]
        assert [batch._tried.tolist() for batch in minibatches[:2]] == [[[0], [1]], [[0], [2]]]
    found = [batch.advantages * std for batch in minibatches]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    explained = 1 - std**2 / np.var([-0.7, 1, 0.3])
    assert ppo._logged["explained_variance"][0].item() == pytest.approx(explained, abs=1e-5)
    targets = [batch.returns[0] for batch in minibatches]
    np.testing.assert_allclose(targets, [[-0.7, 0.7], [1, -1], [0.3, -0.3]], atol=1e-6)


def test_pruning_keeps_the_likely_moves_and_those_that_were_tried():
    step = BatchEnv(1, num_players=2).reset(positions=[{"hands": [[3, 5, 8], [1]], "top": 8}])
    turn = Decisions(step.observation, step.action_mask, np.arange(1))
    all_moves, log_probs = turn.race()[1], torch.tensor([0.01, 0.02, 0.9, 0.07]).log()
    fewer = pruned(
        Batch(turn, [], None, torch.tensor([[2], [0]]), log_probs, None, None, None), 0.05
    )
    assert fewer._decisions.legal.actions.tolist() == turn.legal.actions[[0, 2, 3]].tolist()
    np.testing.assert_array_equal(fewer._decisions.race()[1], all_moves[[0, 2, 3]])
    assert fewer._tried.tolist() == [[1], [0]]
    assert (0.98 * fewer.old_move_log_probs.exp()).tolist() == pytest.approx([0.01, 0.9, 0.07])


@pytest.mark.parametrize(("critic", "points_weight"), [("round", 0), ("round", 0.5), ("match", 0)])
@pytest.mark.parametrize("rounds", [1, 3])
def test_the_rewards_of_a_match_add_up_to_its_result(rounds, critic, points_weight, self_play):
    game = {"players": "2,5", "games": 8, "rounds": rounds, "max_turns": 6}
    ppo = self_play(critic=critic, points_weight=points_weight, **game).ppo
    games, outcomes, points = ppo.setup.games, [], 0
    for _ in range(6 * rounds):
        with torch.no_grad():
            step = games.step(ppo._choose(games).actions)
        outcomes.append(ppo._outcome(step))
        points += step.points
    rewards, episode_done, round_done = map(np.array, zip(*outcomes, strict=True))
    assert step.done.all()
    assert points.any()
    np.testing.assert_allclose(rewards.sum(0), step.rewards + points_weight * points, atol=1e-5)
    assert not rewards[~round_done].any()
    assert (episode_done.sum(axis=0) == (1 if critic == "match" else rounds)).all()
    assert rewards[:-1].any() == (critic == "round" and rounds > 1)


def test_the_reward_is_changed_in_one_place_for_the_copies_too(self_play, monkeypatch):
    monkeypatch.setattr(PPO, "rewards", lambda _, step: step.rewards * 0 + 7)
    ppo = self_play(advantages="paired").ppo
    assert (ppo.collect().rewards == 7).all()
    assert {reward for other in ppo._alternatives for reward in other.rewards.flat} == {7}


def test_the_magnet_keeps_the_policy_nearer_to_its_average(self_play):
    def distance(magnet):
        run = self_play(magnet=magnet, averaging=1, learning_rate=0.02)
        for number in range(4):
            run.update(50 + number, 0)  # so late that the average hardly moves
        ppo = run.ppo
        batch = ppo._make_batches(ppo.collect())[0]
        own, slow = (ppo.move_log_probs(each, batch).detach() for each in (ppo.policy, run.policy))
        return own.exp() @ (own - slow)

    assert distance(5) < distance(0) / 5


def test_wider_networks_start_with_the_answers_of_their_init(self_play):
    wider = {"situation_layers": [160], "move_layers": [192, 96], "critic_layers": [160, 96, 96]}
    same, grown = (self_play(init="champion-v1", **widths).ppo for widths in ({}, wider))
    batch = same._make_batches(same.collect())[-1]
    for answer in (
        lambda ppo: ppo.move_log_probs(ppo.policy, batch).exp(),
        lambda ppo: ppo._values(batch.critic_inputs, False),
    ):
        assert answer(grown).detach() == pytest.approx(answer(same).detach(), abs=1e-4)
    assert grown.policy.move.weight[160:].std() > 0  # or the new units could never learn
    with pytest.raises(InputError, match="leave that setting out, or widen them"):
        self_play(init="champion-v1", critic_layers=[64, 64, 64])
