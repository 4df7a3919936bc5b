"""A trained best response, and what `exploit` claims of it."""

import pytest

from zwijn_agents import exploit


@pytest.mark.slow
def test_a_weak_response_claims_nothing_and_its_run_names_the_opponents_version(tmp_path):
    result = exploit("Expert", 20, steps=1, games=8, check_matches=0, out=tmp_path)
    assert "no clear gain" in str(result)
    assert 'opponent = "expert-v0"' in (tmp_path / "settings.toml").read_text()


@pytest.mark.slow
def test_a_best_response_learns_an_opponents_weakness(tmp_path):
    result = exploit(
        "greedy", 1000, steps=100_000, games=256, rollout_steps=16, check_matches=0, out=tmp_path
    )
    assert result.to_dict()["lower_bound"] > 0.55
    assert "lower bound" in str(result)


@pytest.mark.slow
def test_a_best_response_starts_from_the_weights_given(tmp_path):
    settings = {"steps": 1, "games": 8, "learning_rate": 1e-12, "check_matches": 0}
    settings |= {"rollout_steps": 2, "optimiser": "adam"}  # SOAP is slow to start on this network
    result = exploit("champion", 40, init="champion", out=tmp_path, **settings)
    assert (result.evaluation.deal_wins == 0.5).all()  # the same player in both seats


@pytest.mark.parametrize(
    ("command", "cause"),
    [("exploit gredy", "'greedy'"), ("exploit greedy --players 2-3", "one table size")],
)
def test_a_mistake_gets_one_message(command, cause, zwijn, tmp_path):
    status, _, err = zwijn(*command.split())
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])
