"""Which game a command plays: its flags, and for the rest the first run that it names."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from zwijn_agents import TrainSettings, evaluate, exploit, load_agent, resume, train
from zwijn_agents._cli import train as train_command
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import MINI_GAME, GameConfig, InputError

RULES = {
    "hand_size": 5,
    "lucky_alone": "any",
    "farmer_passes": True,
    "boar_pig": "match",
    "three_dung_score": -10,
}
FLAGS = "--hand-size 5 --lucky-alone Any --farmer-passes --boar-pig match --three-dung-score -10"
MINI_DECK = {"1": 3, "2": 3, "3": 2, **dict.fromkeys(map(str, range(4, 11)), 0)}
MINI_DECK |= {"farmer": 0, "boar": 1, "lucky": 0, "dung": 1}
RELEASED_RUN = Path(__file__).parents[2] / "data" / "formats" / "run-1"
GAMES = [
    (f"--players 2 {FLAGS}", GameConfig(2, **RULES)),
    ("--mini", GameConfig(2, rounds=1, max_turns=4, hand_size=3, deck=MINI_DECK)),
    ("--max-turns 1000 --mini", replace(MINI_GAME, max_turns=1000)),
    ("--mini --deck Boar=0", replace(MINI_GAME, deck=MINI_DECK | {"boar": 0})),
    ("--mini --deck 1=6 --players 3", replace(MINI_GAME, num_players=3, deck=MINI_DECK | {"1": 6})),
    (
        "--mini --players 4 --deck 5=6",
        replace(MINI_GAME, num_players=4, deck=MINI_DECK | {"5": 6}),
    ),
]


@pytest.fixture
def settings_of(zwijn, monkeypatch):
    """Gives the settings that these flags would train with."""
    started = []
    monkeypatch.setattr(train_command, "train", lambda settings, **_: started.append(settings))

    def read(flags):
        outcome = zwijn("train", *flags.split())
        assert outcome.status == 0, outcome.err
        return started.pop()

    return read


@pytest.fixture(scope="module")
def house_run(tiny, tmp_path_factory):
    return train(tiny(out=tmp_path_factory.mktemp("house") / "run", **RULES))


@pytest.mark.parametrize(("flags", "game"), GAMES)
@pytest.mark.parametrize("command", ["evaluate", "tournament"])
def test_flags_give_the_game_that_is_played(command, flags, game, zwijn):
    status, out, err = zwijn(command, "greedy", "random", "--matches=8", "--json", *flags.split())
    assert status == 0, err
    assert GameConfig(**json.loads(out)["game_options"]) == game


@pytest.mark.parametrize(("flags", "game"), GAMES)
def test_flags_give_the_game_that_is_trained_and_its_file_repeats_it(
    flags, game, settings_of, tmp_path
):
    settings = settings_of(flags)
    assert settings.tables == [game]
    assert settings.replace(seed=1).tables == [game]
    (tmp_path / "run.toml").write_text(settings.to_toml())
    assert settings_of("--config run.toml") == settings


@pytest.mark.parametrize("command", ["train", "evaluate", "tournament", "exploit greedy"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--hand-size 13", "hand_size must be an integer from 1 to 12, not 13"),
        ("--hand-size 3", "hand_size must exceed the deck's number of dung heaps"),
        ("--three-dung-score -31", "from -30 to 45, not -31"),
        ("--boar-pig top", "boar_pig must be 'any' or 'match', not 'top'"),
        ("--mini --players 3", "deck has 8 numbered pigs, and 3 players need more than 9"),
        ("--mini --deck pig=1", "'pig' is not a card"),
    ],
)
def test_a_game_that_cannot_be_is_refused(command, flags, cause, zwijn, tmp_path):
    status, _, err = zwijn(*command.split(), *flags.split())
    assert (status, cause in err) == (2, True), err
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", RULES)
def test_a_resumed_run_keeps_its_house_rules(name, run, house_run):
    with pytest.raises(InputError, match=f"keeps its {name}"):
        resume(run, **{name: RULES[name]})
    with pytest.raises(InputError, match=f"keeps its {name}"):
        resume(house_run, **{name: getattr(GameConfig, name)})


def test_a_rule_added_to_a_runs_file_or_taken_from_it_is_refused(run, house_run, tmp_path):
    for index, source in enumerate([run, RELEASED_RUN.with_name("race-run-1")]):
        file = shutil.copytree(source, tmp_path / str(index)) / "settings.toml"
        file.write_text("hand_size = 5\n" + file.read_text().replace("hand_size = 7\n", ""))
        with pytest.raises(InputError, match="has hand_size = 5, and the run trained with 7"):
            resume(file.parent)
    file = shutil.copytree(house_run, tmp_path / "house") / "settings.toml"
    file.write_text(file.read_text().replace("hand_size = 5\n", ""))
    with pytest.raises(InputError, match="has hand_size = 7, and the run trained with 5"):
        resume(file.parent)


@pytest.mark.slow
def test_the_mini_game_is_learned_checked_and_spelled_out(zwijn, tmp_path):
    flags = "--mini --steps 100000 --games 256 --check-against random --check-matches 2000"
    assert zwijn("train", *flags.split(), "--threads=1", "--out=r").status == 0
    stored = tomllib.loads((tmp_path / "r" / "settings.toml").read_text())
    options = {name: stored.get(name) for name in ("mini", "players", "hand_size", "deck")}
    assert options == {"mini": None, "players": [2], "hand_size": 3, "deck": MINI_DECK}
    assert read_metrics(tmp_path / "r")[-1]["win_rate_low"] > 0.65
    assert zwijn("train", "--resume=r", "--mini", "--steps=110000").status == 0
    assert played(zwijn, "evaluate", "r") == MINI_GAME


@pytest.mark.slow
def test_a_best_response_is_trained_and_judged_in_the_game_given(zwijn, tmp_path):
    flags = "--mini --boar-pig match --steps 1 --threads 1 --matches 4 --json --out r"
    status, out, err = zwijn("exploit", "greedy", *flags.split())
    assert status == 0, err
    game = replace(MINI_GAME, boar_pig="match")
    assert GameConfig(**json.loads(out)["game_options"]) == game
    assert read_checkpoint(tmp_path / "r").configs == [game]
    result = exploit("greedy", 4, mini=True, steps=1, games=8, threads=1, out=tmp_path / "s")
    assert result.evaluation.config == MINI_GAME


def test_house_rules_reach_the_game(zwijn):
    flags = "--rounds=1", "--grunt=manual", "--max-turns=9", "--deck=boar=0,10=6"
    printed = json.loads(zwijn("evaluate", "--matches=4", "--json", *flags).out)
    expected = GameConfig(rounds=1, grunt="manual", max_turns=9, deck={"boar": 0, 10: 6})
    assert GameConfig(**printed["game_options"]) == expected


@pytest.fixture(scope="module")
def wide_run(tiny, tmp_path_factory):
    """For three and for five players, without boars."""
    return train(tiny(out=tmp_path_factory.mktemp("wide") / "run", players="3,5", deck="boar=0"))


def played(zwijn, *arguments):
    status, out, err = zwijn(*arguments, "--matches=12", "--json")
    assert (status, "warning" in err) == (0, "compare" in arguments), err
    return GameConfig(**json.loads(out)["game_options"])


@pytest.mark.slow
@pytest.mark.parametrize("command", ["evaluate", "tournament", "compare"])
def test_a_run_is_judged_in_its_own_game(command, house_run, wide_run, zwijn):
    game = GameConfig(2, **RULES)
    assert played(zwijn, command, "champion", house_run) == game
    assert played(zwijn, command, wide_run, house_run) == GameConfig(3, deck={"boar": 0})
    changed = played(zwijn, command, house_run, "greedy", "--players=3", "--no-farmer-passes")
    assert changed == replace(game, num_players=3, farmer_passes=False)
    assert played(zwijn, command, house_run, "greedy", "--mini") == MINI_GAME


@pytest.mark.slow
def test_of_several_table_sizes_the_commands_own_is_taken(tiny, zwijn):
    train(tiny(out="run", players="2-4", steps=1))
    assert played(zwijn, "evaluate", "run").num_players == 4
    assert played(zwijn, "exploit", "run", "--steps=1").num_players == 2


@pytest.mark.slow
def test_a_best_response_is_for_the_game_of_its_target(house_run, wide_run, zwijn):
    game = played(zwijn, "exploit", wide_run, "--init", house_run, "--steps=1")
    assert game == GameConfig(3, deck={"boar": 0})


@pytest.mark.slow
def test_init_trains_the_game_of_its_start_at_all_its_table_sizes(wide_run, zwijn):
    small = "--steps=1", "--games=8", "--check-matches=0"
    status, _, err = zwijn("train", "--init", wide_run, *small, "--out=next")
    assert (status, "warning" in err) == (0, False)
    assert read_checkpoint(Path("next")).configs == read_checkpoint(wide_run).configs
    given = TrainSettings(init=wide_run, players=2, hand_size=5)
    assert given.tables == [GameConfig(2, hand_size=5, deck={"boar": 0})]
    assert TrainSettings(init=wide_run, deck="boar=5").replace(seed=1).deck is None
    assert TrainSettings(init="champion").tables == [GameConfig()]


@pytest.mark.slow
def test_an_opponent_brings_its_game_and_a_runs_own_file_keeps_its(house_run, tmp_path):
    assert TrainSettings(opponent=house_run).tables == [GameConfig(2, **RULES)]
    stored = RELEASED_RUN / "settings.toml"  # it leaves the standard rules out
    assert (
        TrainSettings.from_toml(stored, init=house_run).tables
        == read_checkpoint(RELEASED_RUN).configs
    )


@pytest.mark.slow
def test_a_loaded_run_and_a_runs_model_bring_its_game_and_a_new_init_its_own(tiny, run, tmp_path):
    folder = train(tiny(algo="sb3", players=3, hand_size=5, steps=1, out=tmp_path))
    for agent in load_agent(folder), f"sb3:{folder / 'model.zip'}":
        assert evaluate([agent, "greedy"], matches=3).config.hand_size == 5
    assert evaluate([load_agent("champion"), "greedy"], matches=4).num_players == 4
    assert TrainSettings(init=folder).replace(init=run) == TrainSettings(init=run)
