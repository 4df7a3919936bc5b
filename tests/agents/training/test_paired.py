"""Paired advantages, the SOAP optimiser, and shares of table sizes."""

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.training._optimisers import Soap
from zwijn_agents.training._paired import draw_alternatives, looked_ahead
from zwijn_agents.training._ppo import Rollout
from zwijn_env import GameConfig


@pytest.mark.parametrize(
    ("probs", "rows", "error"), [([0.9, 0.1], 1, 1e-6), ([0.6, 0.25, 0.1, 0.05], 40_000, 3e-3)]
)
def test_pairs_estimate_the_policy_gradient(probs, rows, error):
    probs, generator = np.array(probs), np.random.default_rng(0)
    values = np.array([0.2, -0.3, 1.0, 0.5])[: len(probs)]
    legal = LegalMoves.of(np.tile(np.arange(276) < len(probs), (rows, 1)))
    log_probs = np.tile(np.log(probs), rows)
    chosen = legal.sample(log_probs, generator)
    others, weights = draw_alternatives(legal, log_probs, chosen, generator)
    leads = weights * (values[legal.actions[chosen]] - values[legal.actions[others]])
    places, advantages = np.concatenate([chosen, others]), np.concatenate([leads, -leads])
    by_logit = advantages @ (np.eye(len(probs))[legal.actions[places]] - probs) / rows
    assert by_logit == pytest.approx(probs * (values - probs @ values), abs=error)


@pytest.mark.parametrize(
    ("lookahead", "expected"),
    [(0, [1, 2, 3, 10, 5, 6]), (1, [2, 3, 3, 10, 6, 6]), (9, [3, 3, 3, 10, 6, 6])],
)
def test_a_move_is_judged_later_but_within_its_round_and_its_rollout(lookahead, expected):
    """The third move ends a round. The fourth ends another and the match, which pays 10."""
    ended, done = (np.isin(np.arange(6), steps)[:, None] for steps in ([2, 3], [3]))
    rollout = Rollout([], [], 10.0 * done[..., None], done, ended)
    found = looked_ahead(rollout, np.arange(7)[:, None, None], lookahead)
    assert found.ravel().tolist() == expected


def test_copies_play_as_the_games_would_and_leave_them_alone(self_play):
    ppo = self_play(players="2,5", games=16, rounds=2, hand_size=4, max_turns=9).ppo
    ppo.requires_grad_(False)
    games, playing, paid = ppo.setup.games, np.arange(16) % 2 == 0, 0
    for _ in range(40):
        before, actions, copies = games.get_state(), ppo._choose(games).actions, games.copies()
        foreseen = *ppo._outcome(copies.step(actions, playing)), copies.states().all_games
        assert games.get_state() == before
        found = *ppo._outcome(games.step(actions)), games.states().all_games
        np.testing.assert_equal(*([array[playing] for array in one] for one in (foreseen, found)))
        paid += np.count_nonzero(foreseen[0])
    assert paid > 50


@pytest.mark.parametrize(
    "changes", [{}, {"critic": "match", "players": "2,5"}, {"policy": "recurrent"}]
)
def test_a_move_that_is_its_own_alternative_has_no_lead_after_a_lookahead(
    changes, self_play, monkeypatch
):
    """Only if both lines go equally far, with the same cards and the same memory."""
    settings = {"advantages": "paired", "lookahead": 3, "hand_size": 4, "rounds": 2, "max_turns": 9}
    ppo = self_play(rollout_steps=24, **settings | changes).ppo

    def leads():
        return np.abs(np.hstack([pair[1] for pair in ppo.advantages(ppo.collect(), None)]))

    monkeypatch.setattr(LegalMoves, "sample", lambda legal, logits, _: legal.best(logits))
    assert leads().mean() > 0.002
    monkeypatch.setattr(
        "zwijn_agents.training._paired.draw_alternatives",
        lambda legal, _, chosen, __: (chosen, np.ones(len(chosen))),
    )
    assert leads().max() < 1e-5


@pytest.mark.parametrize(
    "changes", [{"advantages": "gae"}, {"opponent": "greedy"}, {"pool_share": 0.5}]
)
def test_a_lookahead_needs_paired_advantages_and_self_play(changes):
    with pytest.raises(ValueError, match="lookahead goes with advantages 'paired', and no"):
        TrainSettings(**{"advantages": "paired", "lookahead": 2} | changes)


@pytest.mark.slow
def test_soap_solves_a_badly_scaled_problem_that_adam_does_not():
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(12, 12, generator=generator)).Q
    inputs = torch.randn(256, 12, generator=generator) * torch.logspace(0, -2, 12) @ turn
    wanted, errors = torch.randn(5, 12, generator=generator), []
    for make in (Soap, lambda weights: torch.optim.Adam(weights, betas=(0.9, 0.99))):
        weight = torch.zeros(5, 12, requires_grad=True)
        optimiser = make([weight])
        for step in range(2000):
            optimiser.param_groups[0]["lr"] = 0.02 * (1 - step / 2000)
            optimiser.zero_grad()
            rows = torch.randint(256, (16,), generator=generator)
            (inputs[rows] @ (weight - wanted).T).square().mean().backward()
            optimiser.step()
        errors.append(float((weight.detach() - wanted).abs().mean()))
    assert errors[0] < 0.02 < 0.1 < errors[1]


def test_soap_is_adam_where_both_axes_are_too_long_for_a_basis():
    gradients = torch.randn(3, 601, 700, generator=torch.Generator().manual_seed(0))
    ours, adams = (torch.ones(601, 700, requires_grad=True) for _ in range(2))
    soap = Soap([ours])
    adam = torch.optim.Adam([adams], betas=(0.9, 0.99))
    for step, gradient in enumerate(gradients, start=1):
        ours.grad, adams.grad = gradient, gradient.clone()
        soap.param_groups[0]["lr"], adam.param_groups[0]["lr"] = 1, step / 50  # SOAP warms up
        soap.step()
        adam.step()
    torch.testing.assert_close(ours, adams)
    assert set(soap.state[ours]) == {"step", "mean", "squares"}


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
def test_weight_decay_shrinks_a_weight_that_has_no_gradient(optimiser, self_play):
    run = self_play(optimiser=optimiser, learning_rate=0.01, weight_decay=2)
    column = run.ppo.policy.situation[0].weight[:, -1]  # it reads the sixth seat
    before = column.detach().clone()
    run.update(0, 0)
    torch.testing.assert_close(column.detach(), before * 0.98**8, atol=2e-3, rtol=0)


def test_games_are_divided_by_their_shares(self_play):
    run = self_play(players="2,4,6", shares="5,2,1", games=16)
    assert [len(part) for part in run.get_rank_state()["positions"]] == [10, 4, 2]
    assert TrainSettings(players="2,3", shares="30,70", games=256).games_by_table == [76, 180]
    with pytest.raises(ValueError, match="one number for each of the 3 table sizes"):
        TrainSettings(players="2-4", shares="1,2")
    with pytest.raises(ValueError, match="at least one for each table size"):
        TrainSettings(players="2,3", shares="1,8", games=8)


@pytest.mark.slow
def test_paired_self_play_learns_to_beat_greedy(tiny, tmp_path):
    method = {"advantages": "paired", "optimiser": "soap"}
    folder = train(tiny(out=tmp_path, games=256, rollout_steps=16, steps=120_000, **method))
    result = evaluate([folder, "greedy"], GameConfig(num_players=2), matches=1000)
    assert result.agents[0].win_rate_ci[0] > 0.65
