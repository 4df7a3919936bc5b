"""Agents as files and as programs, and the protocol's lines."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import AgentError, evaluate, load_agent
from zwijn_agents._players.programs import move_line
from zwijn_env import GameConfig, InputError, View

ROOT = Path(__file__).parents[3]
PYTHON = f"exec:{shlex.quote(sys.executable)}"
DUEL = GameConfig(2, rounds=1)
AGENT = "class {}:\n    def act(self, seen):\n        return seen['action_mask'].nonzero()[0][-1]\n"
LOGGER = """
import json, sys
with open("lines.jsonl", "w", buffering=1) as log:
    for text in sys.stdin:
        log.write(text)
        if "legal" in (line := json.loads(text)):
            print(line["legal"][-1], flush=True)
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("config", [GameConfig(2), GameConfig(6, grunt="manual")])
def test_a_lines_named_fields_are_those_of_a_view(config, positions, observe):
    def same(sent, own):
        if isinstance(sent, dict) and "action" in sent:
            if hasattr(own, "move"):  # a seat's latest
                return sent["action"] == own.move.action
            return all(same(v, getattr(own, k)) for k, v in sent.items() if k != "words")
        if isinstance(sent, list):
            return len(sent) == len(own) and all(map(same, sent, own))
        return sent == ({str(k): v for k, v in own.items()} if isinstance(sent, dict) else own)

    for seen, mask in zip(*observe(positions(config), config), strict=True):
        line, view = json.loads(json.dumps(move_line(seen, mask))), View.of(seen, mask)
        assert line.pop("legal") == np.flatnonzero(mask).tolist()
        assert line.pop("observation") == seen.tolist()
        assert same(line.pop("moves"), view.legal_moves)
        assert [key for key, value in line.items() if not same(value, getattr(view, key))] == []


def test_a_program_is_told_its_matches_and_their_results_and_the_manual_names_every_field():
    Path("logger.py").write_text(LOGGER)
    Path("same.py").write_text(AGENT.format("Last"))
    result = evaluate([f"{PYTHON} logger.py", "champion-v0"], DUEL, 4, seed=987654321)
    assert (
        result.deal_wins == evaluate(["same.py", "champion-v0"], DUEL, 4, 987654321).deal_wins
    ).all()
    text = Path("lines.jsonl").read_text()
    lines = list(map(json.loads, text.splitlines()))
    kinds = "".join(line["type"][:2] for line in lines if line["match"] == 1)
    assert re.fullmatch("ma(mo)+re", kinds)
    assert GameConfig(**lines[0]["options"]) == DUEL
    own = [line["scores"][0] for line in lines if line["type"] == "result"]
    assert np.mean(own) == result.agents[0].mean_score
    assert "987654321" not in text
    page = (ROOT / "docs/reference/protocol.md").read_text("utf-8")
    keys = {key for line in lines for part in (line, *line.get("moves", ())) for key in part}
    assert [key for key in keys if f"`{key}`" not in page] == []


@pytest.mark.slow
def test_zwijn_bot_plays_as_the_agent_itself_under_house_rules():
    config = GameConfig(3, rounds=2, boar_pig="match", grunt="manual")
    served, own = (
        evaluate([name, "champion-v0"], config, 12).agents[0].mean_score
        for name in (f"{PYTHON} -m zwijn_agents bot champion", "champion")
    )
    assert served == own


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node.js")
@pytest.mark.parametrize("grunt", ["auto", "manual"])
def test_the_javascript_example_beats_random(grunt):
    program = f"exec:node {shlex.quote(str(ROOT / 'examples/most_cards.js'))}"
    assert evaluate([program, "random"], GameConfig(2, grunt=grunt), 60).agents[0].win_rate > 0.7


@pytest.mark.parametrize(
    "command",
    [
        "evaluate {} greedy --matches 4",
        "hint --hand 3,5 --top 8 --others 4 --agent {}",
        "train --opponent {} --players 2 --games 8 --steps 64 --check-matches 0",
    ],
)
@pytest.mark.parametrize("agent", ["my bots/ann.py", f"{PYTHON} logger.py"])
def test_the_commands_take_a_file_or_a_program(command, agent, zwijn):
    Path("logger.py").write_text(LOGGER)
    Path("my bots").mkdir()
    Path("my bots/ann.py").write_text(AGENT.format("Ann"), "utf-8-sig", newline="\r\n")
    assert zwijn(*(word.format(agent) for word in command.split())).status == 0


def test_two_files_each_get_their_own_helper_and_a_subclass_is_the_agent(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    text = AGENT.format("Base") + "import aid\nclass Bot(Base):\n    folder = aid.FOLDER\n"
    for folder in "ann", "bob":
        Path(folder).mkdir()
        Path(folder, "aid.py").write_text(f"FOLDER = {folder!r}")
        Path(folder, "bot.py").write_text(text)
    folders = ["ann", "bob", "ann"]
    assert [load_agent(f"{folder}/bot.py").folder for folder in folders] == folders


def test_a_file_with_two_agents_must_name_one():
    Path("two.py").write_text(AGENT.format("Ann") + AGENT.format("Bob"))
    with pytest.raises(InputError, match=r"Ann and Bob; name one, as two\.py:Ann"):
        load_agent("two.py")
    assert evaluate(["two.py:Bob", "two.py:Ann"], DUEL, 4).agents[0].win_rate == 0.5


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("none.py", "no file none.py"),
        ("exec:", "followed by a command"),
        ("exec:./none", "no program ./none"),
        ("exec:a 'b", "cannot read the command"),
    ],
)
def test_a_mistake_in_the_name_is_told(name, cause):
    with pytest.raises(InputError, match=cause):
        load_agent(name)


def test_a_program_that_fails_stops_an_evaluation_with_the_position():
    with pytest.raises(AgentError, match="printed 'hello'") as caught:
        evaluate([f"{PYTHON} -c 'print(\"hello\")'", "random"], DUEL, 4)
    assert caught.value.position["hands"]
