"""One dataclass holds the settings, whether they come from Python, flags or a file."""

import codecs
from dataclasses import fields, replace

import pytest

from zwijn_agents import TrainSettings
from zwijn_agents._cli import train as train_command

FILE = '# Een één-uurs run\nplayers = "2-4"\nminutes = 60\nseed = 7\n\n[deck]\nboar = 0\n10 = 6\n'
IN_FILE = TrainSettings(players=(2, 3, 4), minutes=60, seed=7, deck={"boar": 0, 10: 6})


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


def test_no_flags_make_a_run_that_ends(settings_of):
    assert settings_of() == TrainSettings()
    assert settings_of().minutes > 0
    assert settings_of("--steps=10").minutes is None


def test_every_setting_is_a_documented_flag(zwijn):
    text = "".join(zwijn("train", "--help").out.split())
    for setting in fields(TrainSettings):
        assert setting.metadata["doc"]
        assert f"--{setting.name.replace('_', '-')}" in text
        assert "".join(setting.metadata["doc"].split()) in text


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
    assert settings_of("--config", file, "--seed=0") == replace(IN_FILE, seed=0)
    assert settings_of("--config", file, "--steps=9") == replace(IN_FILE, minutes=None, steps=9)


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


@pytest.mark.parametrize("name", [setting.name for setting in fields(TrainSettings)])
@pytest.mark.parametrize("value", [-1, True, []])
def test_every_setting_is_checked(name, value):
    valid = (name, value) in (("three_dung_score", -1), ("farmer_passes", True))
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
    file.write_text(replace(settings, out="somewhere").to_toml(), encoding="utf-8")
    assert TrainSettings.from_toml(file) == settings


@pytest.mark.slow
def test_the_saved_settings_of_a_run_repeat_it(run, zwijn, weights, tmp_path):
    assert zwijn("train", "--config", run / "settings.toml", "--out=again").status == 0
    assert weights(tmp_path / "again") == weights(run)


def test_the_controls_have_defaults_of_their_own_which_give_way():
    assert (TrainSettings().epochs, TrainSettings(policy="Perceptron").epochs) == (1, 3)
    given = TrainSettings(policy="recurrent", epochs=1, entropy=0)
    assert (given.epochs, given.entropy, given.final_entropy, given.learning_rate) == (
        1,
        0,
        0,
        8e-4,
    )
