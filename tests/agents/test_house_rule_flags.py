"""House rules and the mini game as flags and settings, and in a run's files."""

import argparse
import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors import safe_open

from zwijn_agents import TrainSettings, exploit, load_agent, resume, train
from zwijn_agents._cli import train as train_command
from zwijn_agents._cli.options import add_house_rule_flags, game_config
from zwijn_agents._storage.checkpoints import read_checkpoint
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
RELEASED_RUN = Path(__file__).parent.parent / "data" / "formats" / "run-1"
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
    assert replace(settings, seed=1).tables == [game]
    (tmp_path / "run.toml").write_text(settings.to_toml())
    assert settings_of("--config run.toml") == settings


@pytest.mark.parametrize(
    ("flags", "players", "seats"),
    [("", None, 5), ("", 3, 3), ("--mini", None, 2), ("--mini --deck 4=9", 3, 3)],
)
def test_the_table_size_is_the_one_given_or_minis_or_the_commands(flags, players, seats):
    add_house_rule_flags(parser := argparse.ArgumentParser())
    assert game_config(parser.parse_args(flags.split()), players, 5).num_players == seats


def test_mini_reads_alike_as_a_keyword_a_flag_and_a_key(settings_of, tmp_path):
    (tmp_path / "run.toml").write_text("mini = true\nmax_turns = 6\n")
    settings = TrainSettings(mini=True, max_turns=6, deck={1: 4})
    assert settings.tables == [replace(MINI_GAME, max_turns=6, deck=MINI_DECK | {"1": 4})]
    assert settings_of("--mini --max-turns 6 --deck 1=4") == settings
    assert settings_of("--config run.toml --deck 1=4") == settings
    assert TrainSettings.from_toml("run.toml", mini=False) == TrainSettings(max_turns=6)


def test_flags_win_over_the_game_in_a_file(settings_of, tmp_path):
    (tmp_path / "run.toml").write_text(TrainSettings(seed=7, deck="10=6", **RULES).to_toml())
    assert settings_of("--config run.toml --mini") == TrainSettings(mini=True, seed=7)
    assert TrainSettings.from_toml("run.toml", mini=True) == TrainSettings(mini=True, seed=7)
    assert settings_of("--config run.toml").farmer_passes is True
    assert settings_of("--config run.toml --no-farmer-passes").farmer_passes is False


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


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mini": "no"}, "mini must be true or false"),
        ({"mini": True, "deck": [1]}, "deck must map cards to counts"),
        ({"mini": True, "deck": {1: 4, "1": 5}}, "names the card 1 twice"),
    ],
)
def test_bad_keywords_beside_mini_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        TrainSettings(**settings)


def written(folder):
    """The text of a run's settings, its summary and the headers of its two checkpoints."""
    texts = [(folder / name).read_text() for name in ("settings.toml", "run.json")]
    for name in ("policy.safetensors", "trainer.safetensors"):
        with safe_open(folder / name, "np") as file:
            texts.append(file.metadata()["zwijn"])
    return texts


def test_only_a_run_with_house_rules_names_them_in_its_files(run, house_run):
    assert [name for text in written(run) for name in (*RULES, '"mini"') if name in text] == []
    assert [name for text in written(house_run) for name in RULES if name not in text] == []
    assert read_checkpoint(house_run).configs == [GameConfig(2, **RULES)]


@pytest.mark.parametrize("name", RULES)
def test_a_resumed_run_keeps_its_house_rules(name, run, house_run):
    with pytest.raises(InputError, match=f"keeps its {name}"):
        resume(run, **{name: RULES[name]})
    with pytest.raises(InputError, match=f"keeps its {name}"):
        resume(house_run, **{name: getattr(GameConfig, name)})


def test_a_rule_added_to_a_runs_file_or_taken_from_it_is_refused(run, house_run, tmp_path):
    for index, source in enumerate([run, RELEASED_RUN]):
        file = shutil.copytree(source, tmp_path / str(index)) / "settings.toml"
        file.write_text(f"hand_size = 5\n{file.read_text()}")
        with pytest.raises(InputError, match="has hand_size = 5, and the run trained with 7"):
            resume(file.parent)
    file = shutil.copytree(house_run, tmp_path / "house") / "settings.toml"
    file.write_text(file.read_text().replace("hand_size = 5\n", ""))
    with pytest.raises(InputError, match="has hand_size = 7, and the run trained with 5"):
        resume(file.parent)


@pytest.mark.slow
def test_a_checkpoint_in_another_game_names_the_flags_of_its_own(run, house_run, zwijn):
    assert f"Its own game has {FLAGS.lower()}\n" in zwijn("evaluate", house_run, "--players=2").err
    own_game = zwijn("evaluate", house_run, "--players=2", "--matches=2", *FLAGS.split())
    assert (own_game.status, "warning" in own_game.err) == (0, False)
    with pytest.warns(UserWarning, match="with farmer_passes=True: .* has --no-farmer-passes$"):
        load_agent(run, config=GameConfig(2, farmer_passes=True))


def test_init_says_that_it_takes_no_house_rules(house_run, tiny, tmp_path):
    with pytest.warns(UserWarning, match=f"not its house rules; .* add {FLAGS.lower()}$"):
        folder = train(tiny(init=house_run, steps=1, out=tmp_path))
    assert read_checkpoint(folder).configs == [GameConfig(2)]


@pytest.mark.slow
def test_the_mini_game_is_learned_checked_and_spelled_out(zwijn, tmp_path):
    flags = "--mini --steps 100000 --games 256 --check-against random --check-matches 2000"
    assert zwijn("train", *flags.split(), "--threads=1", "--out=r").status == 0
    stored = tomllib.loads((tmp_path / "r" / "settings.toml").read_text())
    options = {name: stored.get(name) for name in ("mini", "players", "hand_size", "deck")}
    assert options == {"mini": None, "players": [2], "hand_size": 3, "deck": MINI_DECK}
    last_row = (tmp_path / "r" / "metrics.csv").read_text().splitlines()[-1]
    assert float(last_row.split(",")[-2]) > 0.65  # the low end of the check's interval
    assert zwijn("train", "--resume=r", "--mini", "--steps=110000").status == 0
    assert "Its own game has --mini\n" in zwijn("evaluate", "r", "--matches=4").err


@pytest.mark.slow
@pytest.mark.parametrize(
    "method",
    [{}, {"algo": "sb3"}, {"advantages": "paired"}, {"policy": "recurrent"}, {"pool_share": 0.5}],
    ids=str,
)
def test_a_run_in_which_a_seat_often_has_no_turn_resumes_exactly(method, tiny, weights, tmp_path):
    settings = tiny(mini=True, hand_size=1, deck={"dung": 0}, threads=1, steps=3000, **method)
    whole = train(replace(settings, out=tmp_path / "whole"))
    parts = train(replace(settings, out=tmp_path / "parts"), callback=lambda _: False)
    assert weights(parts) != weights(whole)
    assert weights(resume(parts)) == weights(whole)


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
