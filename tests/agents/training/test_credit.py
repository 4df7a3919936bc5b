"""Each seat gets its own rewards, those earned off its turn too."""

import math

import numpy as np
import pytest

from zwijn_agents import credit_moves, load_agent, seat_returns
from zwijn_env import BatchEnv

STEPS, GAMES, SEATS = 25, 6, 3


@pytest.fixture
def stream():
    """Movers, rewards and ends without any pattern."""
    generator = np.random.default_rng(0)
    players = generator.integers(SEATS, size=(STEPS, GAMES))
    done = generator.random((STEPS, GAMES)) < 0.15
    return players, generator.normal(size=(STEPS, GAMES, SEATS)), done


def test_a_loss_on_the_opponents_move_goes_to_ones_own_last_move():
    credit = credit_moves([[0], [1], [0], [1]], [[[0, 0]]] * 3 + [[[-1, 1]]], [[0]] * 3 + [[1]])
    assert credit.rewards[:, 0].tolist() == [0, 0, -1, 1]
    assert credit.done[:, 0].tolist() == [False, False, True, True]
    assert credit.next_step[:, 0].tolist() == [2, 3, -1, -1]


def test_credit_is_the_sum_up_to_the_movers_next_move(stream):
    players, rewards, done = stream
    credit = credit_moves(*stream)
    for step, game in np.ndindex(STEPS, GAMES):
        seat, earned, ended, following = players[step, game], 0.0, False, -1
        for later in range(step, STEPS):
            if later > step and players[later, game] == seat:
                following = later
                break
            earned += rewards[later, game, seat]
            if ended := done[later, game]:
                break
        assert credit.rewards[step, game] == pytest.approx(earned)
        assert (credit.done[step, game], credit.next_step[step, game]) == (ended, following)


@pytest.mark.parametrize("seats", [2, 4])
def test_a_seats_credits_add_up_to_what_the_scores_imply(seats):
    batch = BatchEnv(16, seed=0, autoreset=False, num_players=seats, reward="points")
    step, agent, history = batch.reset(), load_agent("greedy", seed=0), []
    while not step.done.all():
        playing, players, actions = ~step.done, step.player, np.zeros(16, int)
        actions[playing] = agent.act_batch(step.observation[playing], step.action_mask[playing])
        step = batch.step(actions)
        history.append((players * playing, step.rewards * playing[:, None], step.done))
    players, rewards, done = map(np.array, zip(*history, strict=True))
    credit = credit_moves(players, rewards, done)
    for seat in range(seats):
        others = np.delete(step.scores, seat, axis=1).mean(axis=1)
        credited = (credit.rewards * (players == seat)).sum(axis=0)
        np.testing.assert_allclose(credited, (others - step.scores[:, seat]) / 100, atol=1e-5)


@pytest.mark.parametrize(("gamma", "gae_lambda"), [(1, 1), (1, 0), (0.9, 0.8)])
@pytest.mark.parametrize("skipped", [0, 0.3])
def test_returns_are_the_usual_lambda_returns_of_each_seat(gamma, gae_lambda, skipped, stream):
    players, rewards, done = stream
    generator = np.random.default_rng(1)
    values = generator.normal(size=(STEPS + 1, GAMES, SEATS))
    values[:-1][generator.random((STEPS, GAMES)) < skipped] = np.nan

    def lambda_return(step, game, seat):
        reward, value = rewards[step, game, seat], values[step + 1, game, seat]
        if done[step, game]:
            return reward
        if step + 1 == STEPS:
            return reward + gamma * value
        onward = lambda_return(step + 1, game, seat)
        if not math.isnan(value):
            onward = gae_lambda * onward + (1 - gae_lambda) * value
        return reward + gamma * onward

    expected = np.reshape([lambda_return(*at) for at in np.ndindex(rewards.shape)], rewards.shape)
    advantages, returns = seat_returns(*stream, values, gamma, gae_lambda)
    np.testing.assert_allclose(returns, expected, atol=1e-4)
    for step, game in np.ndindex(STEPS, GAMES):
        mover = step, game, players[step, game]
        advantage = expected[mover] - values[mover]
        assert advantages[step, game] == pytest.approx(advantage, abs=1e-4, nan_ok=True)


def test_arrays_that_do_not_fit_are_explained(stream):
    players, rewards, done = stream
    with pytest.raises(ValueError, match=r"\[steps, games, seats\]"):
        credit_moves(players, rewards[..., 0], done)
    for bad_players in (players + 1, players - 1, players / 2):
        with pytest.raises(ValueError, match="integers from 0 to 2"):
            credit_moves(bad_players, rewards, done)
    with pytest.raises(ValueError, match="one step more"):
        seat_returns(players, rewards, done, values=rewards)
