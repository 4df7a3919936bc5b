"""The settings read alike from Python, flags and a file, and are checked."""

import codecs
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings, exploit
from zwijn_agents._cli import train as train_command
from zwijn_env import MINI_GAME, InputError

FILE = '# Een één-uurs run\nplayers = "2-4"\nminutes = 60\nseed = 7\n\n[deck]\nboar = 0\n10 = 6\n'
IN_FILE = TrainSettings(players=(2, 3, 4), minutes=60, seed=7, deck={"boar": 0, 10: 6})
RULES = {
    "hand_size": 5,
    "lucky_alone": "any",
    "farmer_passes": True,
    "boar_pig": "match",
    "three_dung_score": -10,
}
MINI_DECK = {"1": 3, "2": 3, "3": 2, **dict.fromkeys(map(str, range(4, 11)), 0)}
MINI_DECK |= {"farmer": 0, "boar": 1, "lucky": 0, "dung": 1}


@pytest.fixture
def settings_of(zwijn, monkeypatch):
    """Gives the settings that these flags would train with."""
    started = []
    monkeypatch.setattr(train_command, "train", lambda settings, **_: started.append(settings))

    def read(*flags):
        outcome = zwijn("train", *flags)
        assert outcome.status == 0, outcome.err
        return started.pop()

    return read


@pytest.fixture
def file(tmp_path):
    (tmp_path / "run.toml").write_text(FILE, encoding="utf-8")
    return tmp_path / "run.toml"


@pytest.fixture
def by_each_route(zwijn, monkeypatch):
    """The settings, or else the message, from a flag, a file and a keyword."""
    started = []
    monkeypatch.setattr(train_command, "train", lambda settings, **_: started.append(settings))

    def read(name, text):
        Path("a.toml").write_text(f"{name} = {text}")
        for flags in ([f"--{name.replace('_', '-')}", text], ["--config", "a.toml"]):
            outcome = zwijn("train", *flags)
            yield outcome.err if outcome.status else started.pop()
        try:
            yield TrainSettings(**{name: text})
        except InputError as error:
            yield str(error)

    return read


def test_no_flags_make_a_run_that_ends(settings_of):
    assert settings_of() == TrainSettings()
    assert settings_of().minutes > 0
    assert settings_of("--steps=10").minutes is None


def test_every_setting_is_a_documented_flag(zwijn):
    text = "".join(zwijn("train", "--help").out.split())
    for name, setting in TrainSettings.model_fields.items():
        assert f"--{name.replace('_', '-')}" in text
        assert "".join(setting.description.split()) in text


@pytest.mark.parametrize(
    ("flag", "name", "value"),
    [
        ("--minutes=0.5", "minutes", 0.5),
        ("--steps=2e6", "steps", 2_000_000),
        (f"--seed={2**64 - 1}", "seed", 2**64 - 1),
        ("--players=3", "players", (3,)),
        ("--players=4,2", "players", (2, 4)),
        ("--players=2-6", "players", (2, 3, 4, 5, 6)),
        ("--reward=Win", "reward", "win"),
        ("--critic-layers=7,5", "critic_layers", (7, 5)),
        ("--deck=Boar=0,10=6", "deck", {"boar": 0, "10": 6}),
    ],
)
def test_flags_are_read(flag, name, value, settings_of):
    assert getattr(settings_of(flag), name) == value


def test_flags_win_over_the_file(file, settings_of):
    assert settings_of("--config", file) == IN_FILE
    assert settings_of("--config", file, "--seed=0") == IN_FILE.replace(seed=0)
    assert settings_of("--config", file, "--steps=9") == IN_FILE.replace(minutes=None, steps=9)


def test_a_bad_flag_is_not_blamed_on_the_file(file, zwijn):
    status, _, err = zwijn("train", "--config", file, "--games=0")
    assert status == 2
    assert "games must be" in err
    assert file.name not in err


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (b"", "cp1252"),
    ],
)
def test_files_saved_on_windows_read_the_same(mark, encoding, file):
    file.write_bytes(mark + FILE.replace("\n", "\r\n").encode(encoding))
    assert TrainSettings.from_toml(file) == IN_FILE


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lerning_rate = 0.1", "did you mean 'learning_rate'"),
        ("seed = 1\ngames = ", "end of document|line 2"),
        ("games = true", "games must be an integer"),
        ("max_turns = 5\nmax-turns = 6", "set twice"),
        ("format = 99", "format is 99"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(text, message, file):
    file.write_text(text)
    with pytest.raises(ValueError, match=rf"run\.toml: .*({message})"):
        TrainSettings.from_toml(file)


@pytest.mark.parametrize("name", TrainSettings.model_fields)
@pytest.mark.parametrize("value", [-1, True, []])
def test_every_setting_is_checked(name, value):
    valid = (name, value) in (
        ("three_dung_score", -1),
        ("farmer_passes", True),
        ("reads_rules", True),
        ("variants", []),
    )
    with pytest.raises(ValueError, match=name):
        TrainSettings(**{name: 46 if valid else value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"players": "2-6", "games": 4}, "one for each table size"),
        ({"reward": "points", "points_weight": 0.5}, "reward 'win'"),
        ({"players": "2-6", "deck": {1: 0, 2: 0, 3: 0}}, "6 players need more"),
    ],
)
def test_settings_that_clash_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        TrainSettings(**settings)


@pytest.mark.parametrize(
    "settings", [TrainSettings(), IN_FILE, TrainSettings(steps=5, init="a\\b")]
)
def test_saved_settings_read_back(settings, file):
    file.write_text(settings.replace(out="somewhere").to_toml(), encoding="utf-8")
    assert TrainSettings.from_toml(file) == settings


@pytest.mark.slow
def test_the_saved_settings_of_a_run_repeat_it(run, zwijn, weights, tmp_path):
    assert zwijn("train", "--config", run / "settings.toml", "--out=again").status == 0
    assert weights(tmp_path / "again") == weights(run)


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("situation_layers", "64", (64,)),
        ("steps", "1e7", 10**7),
        ("steps", "1_000", 1000),
        ("steps", "2.5e3", 2500),
        ("minutes", "1.500", 1.5),
        ("seed", "18446744073709551615", 2**64 - 1),
    ],
)
def test_a_value_reads_alike_by_each_route(name, text, value, by_each_route):
    assert [getattr(settings, name) for settings in by_each_route(name, text)] == [value] * 3


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("steps", "1.000", "write it as 1000"),
        ("steps", "10M", "write it as 10000000"),
        ("steps", "10,000", "write it as 10000"),
        ("games", "2.048", "write it as 2048"),
        ("minutes", "1,5", "1.5"),
        ("minutes", "1e31", "from 0 to 1e+30"),
        ("steps", "1e999", "must be an integer"),
        ("n_steps", "8", "rollout"),
        ("total_timesteps", "8", "'steps'"),
    ],
)
def test_a_mistake_gets_the_same_help_by_each_route(name, text, words, by_each_route):
    assert [words in message for message in by_each_route(name, text)] == [True] * 3


@pytest.mark.parametrize("scalar", [np.float32, np.array, torch.tensor])
def test_a_setting_takes_any_librarys_scalar(scalar):
    given = {"games": 8, "players": 3, "clip": 0.25, "critic_layers": 4}
    found = TrainSettings(**{name: scalar(value) for name, value in given.items()})
    assert found.to_toml() == TrainSettings(**given).to_toml()


def test_strings_in_a_file_stay_as_they_are_or_are_refused(tmp_path):
    file = tmp_path / "a.toml"
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"):
        file.write_text('out = "één\N{NO-BREAK SPACE}run"', encoding)
        assert TrainSettings.from_toml(file).out == "één\N{NO-BREAK SPACE}run"
    file.write_text('out = "één"', "cp1252")
    with pytest.raises(InputError, match="out is not in UTF-8"):
        TrainSettings.from_toml(file)
    file.write_text("seed =\N{NO-BREAK SPACE}1", "utf-8")
    with pytest.raises(InputError, match=r"line 1.*no-break space"):
        TrainSettings.from_toml(file)


@pytest.mark.parametrize(
    ("text", "changes", "cause"),
    [
        ('out = "runs\\first"', {}, "control character"),
        ("players = 2-6", {}, "single quotes"),
        ('algo = "ppo"', {"algo": "sb3"}, "are for algo ppo"),
    ],
)
def test_a_file_that_would_be_misread_is_refused(text, changes, cause, tmp_path):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        TrainSettings.from_toml(tmp_path / "a.toml", **changes)


def test_a_default_never_raises_the_entropy_that_was_asked_for(monkeypatch):
    assert TrainSettings(entropy=0).final_entropy == 0
    assert TrainSettings(entropy=0.002, algo="sb3").final_entropy == 0.002
    assert TrainSettings(entropy=0, final_entropy=0.01).final_entropy == 0.01

    def tell(settings, **_):
        raise LookupError(settings.final_entropy)

    monkeypatch.setattr("zwijn_agents._studies.exploit.train", tell)
    with pytest.raises(LookupError, match=r"^0\.0$"):
        exploit("greedy", entropy=0)


def test_a_files_final_entropy_does_not_raise_an_entropy_given_beside_it(tmp_path):
    (tmp_path / "a.toml").write_text(TrainSettings().to_toml())
    assert TrainSettings.from_toml(tmp_path / "a.toml", entropy=0, algo="PPO").final_entropy == 0


def test_mini_reads_alike_as_a_keyword_a_flag_and_a_key(settings_of, tmp_path):
    (tmp_path / "run.toml").write_text("mini = true\nmax_turns = 6\n")
    settings = TrainSettings(mini=True, max_turns=6, deck={1: 4})
    assert settings.tables == [replace(MINI_GAME, max_turns=6, deck=MINI_DECK | {"1": 4})]
    assert settings_of("--mini", "--max-turns", "6", "--deck", "1=4") == settings
    assert settings_of("--config", "run.toml", "--deck", "1=4") == settings
    assert TrainSettings.from_toml("run.toml", mini=False) == TrainSettings(max_turns=6)


def test_flags_win_over_the_game_in_a_file(settings_of, tmp_path):
    (tmp_path / "run.toml").write_text(TrainSettings(seed=7, deck="10=6", **RULES).to_toml())
    assert settings_of("--config", "run.toml", "--mini") == TrainSettings(mini=True, seed=7)
    assert TrainSettings.from_toml("run.toml", mini=True) == TrainSettings(mini=True, seed=7)
    assert settings_of("--config", "run.toml").farmer_passes is True
    assert settings_of("--config", "run.toml", "--no-farmer-passes").farmer_passes is False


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


@pytest.mark.parametrize(
    ("name", "text", "ours"),
    [("n_envs", "8", "games"), ("ent_coef", "0.5", "entropy"), ("lr", "0.1", "learning_rate")],
)
def test_another_librarys_name_for_the_same_thing_is_taken(name, text, ours, by_each_route):
    assert list(by_each_route(name, text)) == [TrainSettings(**{ours: text})] * 3
    with pytest.raises(InputError, match=f"{ours} is set twice"):
        TrainSettings(**{name: text, ours: text})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--games 1048576 --rollout-steps 4096", "these games and"),
        ("--algo sb3 --pool-size 256 --layers " + ",".join(["8192"] * 16), "these layer widths"),
        ("--config /dev/zero", "limit of 1 MiB"),
        ("--init /dev/zero", "not a checkpoint"),
    ],
    ids=lambda text: text[:24],
)
@pytest.mark.skipif(sys.platform == "win32", reason="it promises no memory that it lacks")
def test_too_much_is_refused_before_it_is_taken(flags, words, zwijn):
    status, _, err = zwijn("train", *flags.split())
    assert (status, words in err) == (2, True), err
