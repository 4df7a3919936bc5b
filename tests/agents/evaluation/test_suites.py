"""The suites, which never change."""

import json
import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from zwijn_agents import AgentError, load_agent, run_suite
from zwijn_agents._common.seeds import Purpose
from zwijn_agents._evaluation import arena
from zwijn_agents._evaluation import suites as suite
from zwijn_agents._evaluation.evaluate import deal_seeds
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


def test_suite_v0_never_changes():
    assert suite._OPPONENTS == ("random", "greedy", "expert-v0", "champion-v0")
    assert arena._DEALS_AT_ONCE == 1024
    assert (suite._TABLE_SIZES, suite._MATCHES) == ((2, 4, 6), 3600)
    assert int(deal_seeds(2, 3600, GameConfig(2), Purpose.SUITE)[-1]) == 3996470304653463540


@pytest.mark.slow
@pytest.mark.usefixtures("few_matches")
def test_a_scorecard_has_every_cell_and_repeats(zwijn):
    card = run_suite("greedy")
    assert json.loads(zwijn("evaluate", "greedy", "--suite", "--json").out) == card.to_dict()
    assert len({(r.num_players, r.agents[1].name) for r in card.results}) == 12
    assert "champion-v0" in str(card)
    # Deals, seating, tie-breaks and the opponents' every move go into these.
    totals = [round(result.agents[0].mean_score * 12) for result in card.results]
    assert totals == [619, 1500, 1552, 1659, 801, 1239, 1817, 1088, 799, 2376, 2359, 1731]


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


def test_the_documented_flags_give_each_variant(zwijn):
    page = (Path(__file__).parents[3] / "docs" / "reference" / "evaluation.md").read_text("utf-8")
    found = {}
    for name, flags in re.findall(r"^\| `([\w-]+)` \| (?:`(--.*?)` )?\|", page, re.MULTILINE):
        out = zwijn("evaluate", "--players=2", "--matches=2", "--json", *shlex.split(flags)).out
        found[name] = GameConfig(**json.loads(out)["game_options"])
    assert found == GAMES


class OneAtATime:
    def __init__(self, matches):
        self.matches_left, self.moved_in = matches, []

    def new_memory(self):
        self.matches_left -= 1
        return self.matches_left

    def act_with_memory(self, observation, match):
        self.moved_in.append(match)
        return int(observation["action_mask"].nonzero()[0][-1]) if match >= 0 else None, match


@pytest.mark.usefixtures("few_matches")
@pytest.mark.parametrize(("name", "finished"), [("suite-v0", 5), ("variants-v0", 3)])
def test_a_suite_that_is_stopped_keeps_its_finished_results(name, finished):
    with pytest.raises(AgentError) as caught:
        run_suite(agent := OneAtATime(matches=12 * finished), name)
    card = caught.value.partial_result
    assert len(card.results) == len(card.to_dict()["results"]) == finished
    assert (card.to_dict()["partial"], "partial" in str(card)) == (True, True)
    assert len(set(agent.moved_in[:30])) == 12  # all matches side by side, as they always were


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("evaluate --suite", "one agent"),
        ("evaluate greedy --suite --players 2", "no --players"),
        ("evaluate greedy --suite --seed 0", "no --seed"),
        ("evaluate greedy --suite suite-v9", "'suite-v0' or 'variants-v0'"),
        ("evaluate greedy --suite --mini", "no --mini"),
        ("evaluate greedy --suite variants-v0 --hand-size 7", "no --hand-size"),
        ("evaluate greedy --suite --keep-order", "no --keep-order"),
    ],
)
def test_a_mistake_gets_one_message(command, cause, zwijn, tmp_path):
    status, _, err = zwijn(*command.split())
    assert (status, cause in err, list(tmp_path.iterdir())) == (2, True, [])
