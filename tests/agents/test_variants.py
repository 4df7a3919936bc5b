"""The suite `variants-v0`, which never changes."""

import json
import re
import shlex
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

from zwijn_agents import load_agent, run_suite
from zwijn_agents._evaluation import suites as suite
from zwijn_env import GameConfig

LOW_PIGS = {"1": 12, "2": 12, "3": 12, "4": 12, "5": 12, "6": 0, "7": 0, "8": 0, "9": 0, "10": 0}
VARIANTS = {
    "standard": {},
    "small-hands": {"hand_size": 2, "deck": {"dung": 1}},
    "no-bonus": {"hand_size": 12, "three_dung_score": 45},
    "low-pigs": {"deck": LOW_PIGS},
    "strict-boars": {"boar_pig": "match"},
    "wild-luck": {"lucky_alone": "any", "deck": {"lucky": 12}},
    "passing-farmers": {"farmer_passes": True, "deck": {"farmer": 12, "boar": 0}},
}
GAMES = {name: GameConfig(2, **options) for name, options in VARIANTS.items()}


@pytest.fixture
def few_matches(monkeypatch):
    monkeypatch.setattr(suite, "_MATCHES", 12)


@pytest.mark.slow
def test_variants_v0_never_changes():
    card = run_suite("greedy", "variants-v0")
    cells = zip(card.variants, card.results, strict=True)
    assert [(name, r.config, r.agents[1].name, r.matches) for name, r in cells] == [
        (name, game, opponent, 3600)
        for name, game in GAMES.items()
        for opponent in ("greedy", "expert-v0")
    ]
    # Deals, seating, tie-breaks and the opponents' every move go into these.
    totals = [round(result.agents[0].mean_score * 3600) for result in card.results]
    assert totals[::2] == [310978, 154573, 468220, 180684, 305894, 292342, 235763]
    assert totals[1::2] == [398683, 164608, 534806, 185165, 285756, 411858, 240977]


@pytest.mark.slow
@pytest.mark.usefixtures("few_matches")
def test_each_result_stands_beside_the_standard_games(zwijn):
    command = ("evaluate", "greedy", "--suite", "variants-v0", "--quiet")
    assert zwijn(*command).out.splitlines()[:5] == [
        "greedy in variants-v0: win rates with 95% intervals, 12 matches each",
        "",
        "variant                 against greedy   change      against expert-v0   change",
        "standard          58.3% (25.5 to 85.1)             25.0% (5.4 to 65.9)",
        "small-hands       58.3% (25.5 to 85.1)     +0.0   50.0% (18.5 to 81.5)    +25.0",
    ]
    data = json.loads(zwijn(*command, "--json").out)
    assert data == run_suite("greedy", "variants-v0").to_dict()
    cells = data["results"]
    assert [cell["standard_win_rate"] for cell in cells] == [c["win_rate"] for c in cells[:2]] * 7
    assert {cell["variant"]: GameConfig(**cell["game_options"]) for cell in cells} == GAMES


@pytest.mark.usefixtures("few_matches")
def test_an_agent_is_loaded_with_each_variants_options(monkeypatch):
    told = []

    def factory(config, seed):
        told.append(config)
        return load_agent("greedy", seed)

    monkeypatch.setitem(sys.modules, "told", SimpleNamespace(factory=factory))
    run_suite("told:factory", "variants-v0")
    assert told == list(GAMES.values())


@pytest.mark.slow
@pytest.mark.usefixtures("few_matches")
def test_only_a_policy_that_never_saw_the_standard_game_gets_a_warning(checkpoint):
    four_players = Path(__file__).parent.parent / "data" / "formats" / "policy-1.safetensors"
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run_suite(checkpoint, "variants-v0")
        run_suite(four_players, "variants-v0")
    (warning,) = caught
    assert "policy-1.safetensors never trained with num_players=2" in str(warning.message)


def test_the_documented_flags_give_each_variant(zwijn):
    page = (Path(__file__).parents[2] / "docs" / "reference" / "evaluation.md").read_text("utf-8")
    found = {}
    for name, flags in re.findall(r"^\| `([\w-]+)` \| (?:`(--.*?)` )?\|", page, re.MULTILINE):
        out = zwijn("evaluate", "--players=2", "--matches=2", "--json", *shlex.split(flags)).out
        found[name] = GameConfig(**json.loads(out)["game_options"])
    assert found == GAMES
