"""Paired advantages, the SOAP optimiser, and shares of table sizes."""

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings, evaluate, train
from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.training._games import TrainingGames
from zwijn_agents.training._paired import Alternatives, draw_alternatives
from zwijn_agents.training._ppo import PPO
from zwijn_agents.training._soap import Soap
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
    others = draw_alternatives(legal, log_probs, chosen, generator)
    leads = values[legal.actions[chosen]] - values[legal.actions[others.moves]]
    places, advantages = map(np.ravel, others.advantages(chosen, leads))
    by_logit = advantages @ (np.eye(len(probs))[legal.actions[places]] - probs) / rows
    assert by_logit == pytest.approx(probs * (values - probs @ values), abs=error)


@pytest.mark.slow
def test_copies_play_as_the_games_would_and_leave_them_alone():
    settings = TrainSettings(players="2,5", games=32, rounds=1)
    games, generator, paid = TrainingGames(settings, np.arange(2)), np.random.default_rng(0), 0
    ppo, rows = PPO(settings, None, games, *[None] * 4), np.arange(0, 32, 2)
    for _ in range(150):
        before, masks = games.get_state()["positions"], games.observe()[1]
        actions = (masks * (generator.random(masks.shape) + (np.arange(276) > 0))).argmax(axis=1)
        copies, *foreseen = ppo.try_out(rows, actions[rows], 0)
        assert games.get_state()["positions"] == before
        for expected, found in zip(foreseen, games.play(actions), strict=True):
            assert np.array_equal(expected, found[rows])
        assert np.array_equal(copies.describe(), games.states(rows).describe())
        paid += np.count_nonzero(foreseen[0])
    assert paid > 50


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes", [{}, {"critic": "match", "players": "2,5"}, {"policy": "recurrent"}]
)
def test_a_move_that_is_its_own_alternative_has_no_lead_after_a_lookahead(
    changes, tiny, monkeypatch, tmp_path
):
    """Only if both lines go equally far, with the same cards and the same memory."""
    gaps, advantages = [], Alternatives.advantages

    def noted(alternatives, chosen, leads):
        gaps.append(leads)
        return advantages(alternatives, chosen, leads)

    monkeypatch.setattr(LegalMoves, "sample", lambda legal, logits, _: legal.best(logits))
    monkeypatch.setattr(Alternatives, "advantages", noted)
    settings = {"advantages": "paired", "lookahead": 3, "hand_size": 4, "rounds": 2, "max_turns": 9}
    train(tiny(out=tmp_path / "other", **settings | changes))
    assert np.abs(np.concatenate(gaps)).mean() > 0.01
    gaps.clear()
    monkeypatch.setattr(
        "zwijn_agents.training._ppo.draw_alternatives",
        lambda legal, _, chosen, __: Alternatives(chosen, np.ones(len(chosen))),
    )
    train(tiny(out=tmp_path / "same", **settings | changes))
    assert np.abs(np.concatenate(gaps)).max() < 1e-5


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


def test_games_are_divided_by_their_shares():
    games = TrainingGames(TrainSettings(players="2,4,6", shares="5,2,1", games=16), np.arange(3))
    assert [len(part) for part in games.get_state()["positions"]] == [10, 4, 2]
    assert TrainSettings(players="2,3", shares="30,70", games=256).games_by_table == [76, 180]
    with pytest.raises(ValueError, match="one number for each of the 3 table sizes"):
        TrainSettings(players="2-4", shares="1,2")
    with pytest.raises(ValueError, match="the table of 2 gets none"):
        TrainSettings(players="2,3", shares="1,8", games=8)


@pytest.mark.slow
def test_paired_self_play_learns_to_beat_greedy(tiny, tmp_path):
    method = {"advantages": "paired", "optimiser": "soap"}
    folder = train(tiny(out=tmp_path, games=256, rollout_steps=16, steps=200_000, **method))
    result = evaluate([folder, "greedy"], GameConfig(num_players=2), matches=1000)
    assert result.agents[0].win_rate_ci[0] > 0.65
