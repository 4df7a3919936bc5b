"""The command's output, and how it takes a mistake."""

import json
import subprocess
import sys

import pytest

from zwijn_agents import evaluate
from zwijn_env import GameConfig


def test_json_has_the_promised_shape_and_the_figures_of_the_function(zwijn):
    flags = "--players 2 --matches 41 --seed 3 --json".split()  # noqa: SIM905
    status, out, _ = zwijn("evaluate", "greedy", "random", *flags)
    printed = json.loads(out)
    assert (status, printed["matches"], printed["num_players"]) == (0, 42, 2)
    assert [agent["name"] for agent in printed["agents"]] == ["greedy", "random"]
    for agent in printed["agents"]:
        low, high = agent["win_rate_ci"]
        assert 0 <= low <= agent["win_rate"] <= high <= 1
        assert agent["mean_score"] > 0
    assert printed == evaluate(["greedy", "random"], GameConfig(num_players=2), 41, 3).to_dict()


@pytest.mark.parametrize(
    ("agents", "names", "players"),
    [
        ([], ["greedy", "random"], 4),
        (["random"], ["random", "greedy"], 4),
        (["random", "greedy", "random"], ["random", "greedy", "random"], 3),
    ],
)
def test_the_table_has_a_row_for_each_agent(agents, names, players, zwijn):
    status, out, _ = zwijn("evaluate", *agents, "--matches", 12, "--rounds", 1)
    assert status == 0
    assert f"12 matches of {players} players" in out
    assert [line.split()[0] for line in out.splitlines()[-len(names) :]] == names


def test_house_rules_reach_the_game(zwijn):
    flags = "--rounds=1", "--grunt=manual", "--max-turns=9", "--deck=boar=0,10=6"
    printed = json.loads(zwijn("evaluate", "--matches=4", "--json", *flags).out)
    expected = GameConfig(rounds=1, grunt="manual", max_turns=9, deck={"boar": 0, 10: 6})
    assert GameConfig(**printed["game_options"]) == expected


def test_what_an_agent_prints_stays_out_of_the_json(zwijn, tmp_path):
    (tmp_path / "chatty_agent.py").write_text(
        "print('importing')\n"
        "class Chatty:\n"
        "    def __init__(self, config, seed): pass\n"
        "    def act(self, observation): print('thinking'); return 0\n"
    )
    _, out, err = zwijn("evaluate", "chatty_agent:Chatty", "--matches=4", "--max-turns=8", "--json")
    assert json.loads(out)["agents"][0]["name"] == "chatty_agent:Chatty"
    assert "thinking" in err


def test_a_warning_is_one_line_on_standard_error(zwijn, checkpoint):
    status, out, err = zwijn("evaluate", checkpoint, "--players=3", "--matches=3", "--json")
    assert (status, json.loads(out)["num_players"]) == (0, 3)
    assert err.count("zwijn: warning:") == 1
    assert ".py" not in err


@pytest.mark.parametrize("command", [[], ["--help"], ["train", "--help"], ["evaluate", "--help"]])
def test_help(command, zwijn):
    status, out, _ = zwijn(*command)
    assert status == 0
    assert out.startswith("usage: zwijn")


def check_mistake(outcome, cause, folder):
    assert (outcome.status, outcome.out) == (2, "")
    (message,) = outcome.err.splitlines()
    assert message.startswith("zwijn: error: ")
    assert cause in message
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "train"),
        ("evaluate gredy", "did you mean 'greedy'"),
        ("evaluate runs/none greedy", "runs/none"),
        ("evaluate greedy random random --players 4", "2 or 4 agents"),
        ("evaluate" + " greedy" * 7, "from 2 to 6"),
        ("evaluate --players 7", "from 2 to 6"),
        ("evaluate --players two", "--players"),
        ("evaluate --matches 0", "matches must be"),
        ("evaluate --seed -1", "seed must be"),
        ("evaluate --macthes 10", "did you mean '--matches'"),
        ("evaluate --grunt loud", "'auto' or 'manual'"),
        ("evaluate --deck boar", "boar=0"),
        ("evaluate --deck wolf=1", "'wolf' is not a card"),
        ("train --players 1", "from 2 to 6"),
        ("train --minutes 0", "above 0"),
        ("train --minutes nan", "above 0"),
        ("train --steps 1.5", "steps must be"),
        ("train --minuets 1", "did you mean '--minutes'"),
        ("train --rounds 101", "from 1 to 100"),
        ("train --config none.toml", "cannot read none.toml"),
        ("train --config a.toml --resume run", "not allowed with"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(command, cause, zwijn, tmp_path):
    check_mistake(zwijn(*command.split()), cause, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--resume=none", "not a run's folder"),
        ("--init=none", "none"),
        ("--opponent=gredy", "did you mean 'greedy'"),
        ("--device=gpu", "cpu, cuda or cuda:N"),
    ],
)
def test_a_refused_run_leaves_no_folder(flag, cause, zwijn, tiny_flags, tmp_path):
    check_mistake(zwijn("train", flag, *tiny_flags), cause, tmp_path)


@pytest.mark.slow
def test_train_then_evaluate(zwijn, tiny_flags):
    status, out, err = zwijn("train", *tiny_flags, "--check-matches=10", "--out=runs/first")
    assert (status, out) == (0, "")
    for words in ("100%", "against greedy", "Time went to", "runs/first"):
        assert words in err
    status, out, err = zwijn("evaluate", "runs/first", "--players=2", "--matches=10", "--json")
    assert (status, json.loads(out)["agents"][0]["name"]) == (0, "runs/first")
    assert "warning" not in err


@pytest.mark.slow
@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_scripts_pass_on_the_status(script, pytestconfig, tmp_path):
    command = [sys.executable, pytestconfig.rootpath / script, "--players", "9"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "zwijn: error: players must be an integer from 2 to 6, not 9\n"
