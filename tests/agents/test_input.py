"""Numbers, paths and names read alike in a flag, a file and a keyword, and limits refuse."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings
from zwijn_agents._cli import train as train_command
from zwijn_agents._common import progress as _console
from zwijn_agents._storage.files import check_output, read_path, write_atomically
from zwijn_env import InputError

ZWIJN = Path(sys.executable).with_name("zwijn")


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
        ("ent_coef", "0.1", "entropy'"),
        ("lr", "0.1", "learning"),
    ],
)
def test_a_mistake_gets_the_same_help_by_each_route(name, text, words, by_each_route):
    assert [words in message for message in by_each_route(name, text)] == [True] * 3


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --critic-layers 1,024", "write a width as 1024"),
        ("train --steps 1,000,000", "write it as 1000000"),
        ("evaluate --matches 4.000", "write it as 4000"),
        ("tournament --max-turns 1k", "write it as 1000"),
        ("replay x --fps 0,5", "write it as 0.5"),
        ("evaluate search:1.000", "write it as 1000"),
    ],
)
def test_every_numeric_flag_has_the_one_reader(command, words, zwijn):
    status, _, err = zwijn(*command.split())
    assert (status, words in err) == (2, True)


@pytest.mark.parametrize("scalar", [np.float32, np.array, torch.tensor])
def test_a_setting_takes_any_librarys_scalar(scalar):
    given = {"games": 8, "players": 3, "clip": 0.25, "critic_layers": 4}
    found = TrainSettings(**{name: scalar(value) for name, value in given.items()})
    assert found.to_toml() == TrainSettings(**given).to_toml()


def test_a_list_flag_adds_up_or_warns(zwijn, monkeypatch):
    assert (
        '"boar": 1,\n      "lucky": 0'
        in zwijn("evaluate", "--matches=4", "--json", "--deck=boar=0,lucky=0", "--deck=Boar=1").out
    )
    monkeypatch.setattr(train_command, "train", lambda settings, **_: print(settings.players))
    _, out, err = zwijn("train", "--players=2", "--players=3", "--seed=1", "--seed=2")
    assert (out, err.count("warning")) == ("(3,)\n", 1)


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


def test_a_tilde_is_read_as_a_shell_reads_it(monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    assert read_path("out", "~/runs") == Path("/home/me/runs")
    assert read_path("out", "~runs/x") == Path("~runs/x")
    for bad in ("", "a\0b", "x" * 300, 3, b"bytes"):
        with pytest.raises(InputError, match=r"^out "):
            read_path("out", bad)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such locale")
def test_accents_work_in_a_locale_that_has_none(run, tiny_flags, tmp_path):
    (tmp_path / "één").symlink_to(run)
    (tmp_path / "a.toml").write_text('out = "twéé"', "utf-8")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for flags in (
        ["--config=a.toml", "--opponent=één", *tiny_flags],
        ["--resume=twéé", "--steps=3000"],
    ):
        subprocess.run([ZWIJN, "train", *flags], cwd=tmp_path, env=plain, check=True, timeout=600)
    assert "één" in (tmp_path / "twéé" / "settings.toml").read_text("utf-8")


def test_a_file_is_replaced_behind_its_link_and_keeps_its_mode(tmp_path):
    (target := tmp_path / "real.csv").write_text("old")
    target.chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    write_atomically(check_output("--csv", link, "ours", b"old"), b"new")
    assert (link.is_symlink(), target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (
        True,
        "new",
        0o600,
    )
    with pytest.raises(InputError, match="is not ours"):
        check_output("--csv", link, "ours", b"old")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--games 1048576", "these games and"),
        ("--games 65536 --rollout-steps 4096", "these games and"),
        ("--move-layers " + ",".join(["8192"] * 16), "these layer widths"),
        ("--algo sb3 --layers 8192,8192 --pool-size 256", "these layer widths"),
        ("--config dotted.toml", "over 1,000 dots"),
        ("--config /dev/zero", "limit of 1 MiB"),
        ("--init /dev/zero", "not a checkpoint"),
    ],
    ids=lambda text: text[:24],
)
def test_too_much_is_refused_under_a_cap_on_memory(flags, words, tmp_path):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))

    (tmp_path / "dotted.toml").write_text(".".join("a" * 20_000) + " = 1")
    command = [ZWIJN, "train", *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def test_a_log_gets_a_few_plain_lines_of_progress_and_quiet_none(zwijn, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BETWEEN_LINES", 0)
    lines = zwijn("evaluate", "--matches=400").err.split("\n")
    assert 5 < len(lines) <= 12
    assert all(line.isprintable() for line in lines)
    assert zwijn("evaluate", "--matches=400", "--quiet").err == ""


def test_progress_moves_before_the_first_match_ends(zwijn, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BETWEEN_LINES", 0)
    err = zwijn("evaluate", "--players=2", "--matches=2").err
    assert len(err.splitlines()) > 3  # counting whole matches gives only 0%, 50% and 100%


def test_a_bug_of_ours_is_no_mistake_of_the_users(zwijn, monkeypatch):
    monkeypatch.setattr(train_command, "train", lambda *_, **__: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        zwijn("train")


def test_a_switch_shows_where_an_agent_raised(zwijn, tmp_path):
    code = "class A:\n def __init__(self, **_): pass\n def act(self, _): return 1 / 0\n"
    (tmp_path / "dividing_agent.py").write_text(code)
    plain, shown = (zwijn("evaluate", "dividing_agent:A", *flag) for flag in ([], ["--traceback"]))
    assert "--traceback" in plain.err
    assert ("return 1 / 0" in plain.err, "return 1 / 0" in shown.err) == (False, True)
