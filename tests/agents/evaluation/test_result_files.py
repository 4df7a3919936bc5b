"""Tables and pictures: a command replaces only its own, and a failure spoils none."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from zwijn_agents import Tournament, compare, tournament
from zwijn_env import BatchEnv, GameConfig, InputError

TOURNAMENT = "tournament", "greedy", "random", "--players=3", "--matches=6", "--rounds=1"
COMPARE = "compare", "random", "--matches=4", "--rounds=1"


@pytest.mark.parametrize(
    "command",
    [
        (*TOURNAMENT, "--csv", "paper.csv"),
        (*TOURNAMENT, "--heat-map", "paper.pdf"),
        (*COMPARE, "--plot", "paper.pdf"),
        (*COMPARE, "--csv", "paper.csv"),
        (*COMPARE, "--markdown", "paper.md"),
        (*COMPARE, "--latex", "paper.tex"),
    ],
    ids=lambda command: command[0] + command[-2],
)
def test_a_command_replaces_its_own_output_and_no_other_file(command, zwijn, monkeypatch):
    *flags, name = command
    assert [zwijn(*command, f"--seed={seed}").status for seed in (1, 2)] == [0, 0]
    Path(name).write_bytes(mine := Path(name).read_bytes() + b"% my own remarks\n")
    with monkeypatch.context() as patch:
        patch.delattr(BatchEnv, "step")  # so the refusals come before the work
        patch.setenv("HOME", os.getcwd())
        status, out, err = zwijn(*flags, f"~/{name}")
        assert (status, out, "--overwrite" in err, Path(name).read_bytes()) == (2, "", True, mine)
        assert "is a folder" in zwijn(*flags, f"new-{name}/").err
        Path(f"locked-{name}").touch(0o444)
        assert "read-only" in zwijn(*flags, f"locked-{name}", "--overwrite").err
    assert zwijn(*command, "--overwrite").status == 0
    assert b"my own remarks" not in Path(name).read_bytes()


def test_python_replaces_another_s_file_only_if_told_to(tmp_path):
    tournament(["greedy", "random"], GameConfig(3, rounds=1), matches=6).save_csv(tmp_path / "t")
    result = compare(["random"], matches=4, rounds=1)
    with pytest.raises(InputError, match="overwrite=True"):
        result.save_csv(tmp_path / "t")
    result.save_csv(tmp_path / "t", overwrite=True)
    assert (tmp_path / "t").read_text().startswith('"group"')


def test_a_full_disk_leaves_every_file_as_it_was(contents, disk_full_at, tmp_path):
    result = tournament(["greedy", "random"], GameConfig(3, rounds=1), matches=6)
    for name, save in {"t.csv": result.save_csv, "t.png": result.save_heat_map}.items():
        save(path := tmp_path / name)
        before = contents(tmp_path)
        with disk_full_at(path.stat().st_size - 100), pytest.raises(OSError, match=name):
            save(path)
        assert contents(tmp_path) == before


@pytest.mark.parametrize(("broken", "left"), [("save_csv", "t.png"), ("save_heat_map", "t.csv")])
def test_a_failing_file_costs_neither_the_result_nor_the_other(broken, left, zwijn, monkeypatch):
    def fail(*_, **__):
        raise OSError(28, "No space left on device", "t")

    monkeypatch.setattr(Tournament, broken, fail)
    status, out, err = zwijn(*TOURNAMENT, "--csv=t.csv", "--heat-map=t.png", "--json")
    assert (status, json.loads(out)["matches"], list(Path().glob("t.*"))) == (1, 6, [Path(left)])
    assert "No space" in err


def test_the_files_are_written_before_the_result_is_printed(zwijn, monkeypatch):
    monkeypatch.setattr(Tournament, "__str__", lambda _: str(os.listdir()))
    assert "t.csv" in zwijn(*TOURNAMENT, "--csv=t.csv").out


def test_two_outputs_cannot_share_a_file(zwijn, monkeypatch):
    monkeypatch.delattr(BatchEnv, "step")
    assert "the same file" in zwijn(*TOURNAMENT, "--csv=t.png", "--heat-map=./t.png").err


DRAW = """
import hashlib, os
from zwijn_agents._storage.figures import draw_figure
data = draw_figure(lambda figure: figure.subplots().set_title("100%"), (2, 2))
import matplotlib
print(hashlib.sha1(data).hexdigest(), os.environ["MPLBACKEND"], matplotlib.rcParams["text.usetex"])
print(dict.get(matplotlib.rcParams, "backend"))
"""


@pytest.mark.slow
def test_a_figure_ignores_the_users_settings_and_leaves_them_alone(tmp_path):
    def draw(backend):
        environment = os.environ | {"MPLBACKEND": backend}
        command = [sys.executable, "-c", DRAW]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    picture, *settings = draw("svg")
    assert settings == ["svg", "False", "svg"]
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nsavefig.bbox: tight\n")
    assert draw("no_such_notebook")[:3] == [picture, "no_such_notebook", "True"]
