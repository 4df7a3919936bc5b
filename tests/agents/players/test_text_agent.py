"""A TextAgent with scripted replies: its prompts, its retries, and its share of bad answers."""

import itertools
import json
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from zwijn_agents import AgentError, TextAgent, evaluate, hint, run_suite, tournament
from zwijn_env import MINI_GAME, GameConfig, InputError, notation, zwijn_v0

TABLE = {"hands": [[3, 5, "boar"], [1, 9]], "top": 8}
SHORT = GameConfig(2, rounds=1, max_turns=8)
HOUSE = GameConfig(2, rounds=1, max_turns=8, hand_size=5, boar_pig="match", three_dung_score=9)


class Script:
    """Gives its answers in turn, over and over, and keeps the prompts."""

    def __init__(self, *answers):
        self.answers, self.prompts = itertools.cycle(answers), []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return next(self.answers)


def observe(position=None, config=SHORT):
    env = zwijn_v0.raw_env(config=config)
    env.reset(seed=0, options=position and {"position": position})
    return env.last()[0]


def test_a_bad_answer_is_explained_and_asked_again():
    agent = TextAgent(script := Script("7", "3 5", "3 under 5"))
    assert agent.act(observation := observe(TABLE)) == 65
    first, second, third = script.prompts
    assert all(notation.describe(observation) in prompt for prompt in script.prompts)
    assert "refused" not in first
    assert 'You answered "7". That was refused: 7 does not match the top, which is 8.' in second
    assert "say which: 3 under 5 (3 + 5 = 8); 5 under 3" in third
    assert (agent.answers, agent.bad_answers) == (3, 2)


@pytest.mark.parametrize("retries", [0, 2])
@pytest.mark.parametrize(("grunt_due", "action"), [(False, 0), (True, 273)])
def test_after_the_last_bad_answer_it_draws_or_stays_silent(retries, grunt_due, action):
    position = {"hands": [[3, 5], [1, 9]], "top": 8, "grunt_due": grunt_due}
    agent = TextAgent(script := Script("so " * 10_000), retries)
    assert agent.act(observe(position, GameConfig(2, grunt="manual"))) == action
    assert len(script.prompts) == agent.bad_answers == retries + 1
    assert len(script.prompts[-1]) < len(script.prompts[0]) + 1000


def test_the_prompt_does_not_depend_on_hidden_cards(positions, redeal):
    config, generator = GameConfig(3), np.random.default_rng(0)
    real = positions(config)[::8]
    redealt = [redeal(position, generator) for position in real]
    assert sum(a["hands"] != b["hands"] for a, b in zip(real, redealt, strict=True)) > 40

    def prompts(side):
        agent = TextAgent(script := Script("boar 9", "dung 2", "draw"))
        for position in side:
            hint(position, agent, config)
        return script.prompts

    assert prompts(real) == prompts(redealt)
    assert len(set(prompts(real))) > len(real)


def test_in_ones_own_loop_it_reads_the_options_that_an_observation_shows(positions):
    config = GameConfig(3, rounds=2, grunt="manual", max_turns=77, deck={"boar": 0, 10: 6})
    agent = TextAgent(script := Script("draw"), retries=0)
    for position in positions(config)[::4]:
        agent.act(observe(position, config))
    assert any("known to be dung" in prompt for prompt in script.prompts)
    assert all(notation.rules(config) in prompt for prompt in script.prompts)


def test_in_ones_own_loop_config_gives_the_house_rules():
    TextAgent(script := Script("draw"), config=HOUSE).act(observe(config=HOUSE))
    assert notation.rules(HOUSE) in script.prompts[0]
    with pytest.raises(InputError, match="give the game's options as config"):
        TextAgent(script).act(observe(config=MINI_GAME))


class Wrapper:
    def __init__(self, agent):
        self.act = agent.act


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("wrap", [lambda agent: agent, Wrapper])
def test_an_evaluation_gives_it_the_rules_of_its_game_and_no_longer(wrap):
    agent = TextAgent(script := Script("draw"))
    assert evaluate([wrap(agent), "greedy"], HOUSE, 2).agents[0].bad_answer_rate == 0
    assert all(notation.rules(HOUSE) in p and "hands of 5" in p for p in script.prompts)
    agent.act(observe())
    assert notation.rules(SHORT) in script.prompts[-1]


def test_an_opponent_in_gymnasium_gets_the_rules_too():
    agent = TextAgent(script := Script("draw"))
    env = gymnasium.make("zwijn_agents:Zwijn-v0", opponent=agent, config=HOUSE)
    env.reset(seed=0)
    env.step(0)
    assert notation.rules(HOUSE) in script.prompts[0]


def test_the_rules_of_the_game_come_before_those_of_its_config():
    agent = TextAgent(script := Script("draw"), config=GameConfig())
    evaluate([agent, "greedy"], HOUSE, 2)
    assert notation.rules(HOUSE) in script.prompts[0]


def test_none_is_a_bad_answer_and_the_evaluation_goes_on():
    result = evaluate([TextAgent(Script(None, "Move: draw")), "greedy"], SHORT, 2)
    assert result.agents[0].bad_answer_rate == 0.5


def test_an_evaluation_counts_its_own_answers_alone():
    agent = TextAgent(script := Script("no idea"))
    assert evaluate([agent, "greedy"], SHORT, 2).agents[0].bad_answer_rate == 1
    script.answers = itertools.cycle(["no idea", "draw", "draw", "draw"])
    before = agent.answers, agent.bad_answers
    result = evaluate(["greedy", agent], SHORT, 4)
    rate = (agent.bad_answers - before[1]) / (agent.answers - before[0])
    assert 0.2 < rate < 0.3
    assert [one.bad_answer_rate for one in result.agents] == [None, rate]
    scripted, text = result.to_dict()["agents"]
    assert list(scripted) == ["name", "win_rate", "win_rate_ci", "mean_score"]
    assert text["bad_answer_rate"] == rate
    header, _, row = str(result).splitlines()[-3:]
    assert (header[-11:], row[-5:]) == ("bad answers", f"{rate:.1%}")


def test_results_without_a_text_agent_say_nothing_of_answers():
    for result in (f(["greedy", "random"], SHORT, 4) for f in (evaluate, tournament)):
        assert "bad" not in f"{result} {result!r} {result.to_dict()}"


def test_a_tournament_gives_the_share_of_all_its_answers():
    agent = TextAgent(Script("no idea", "draw", "draw"))
    result = tournament(["greedy", agent, "random"], SHORT, 4)
    rate = agent.bad_answers / agent.answers
    assert result.bad_answer_rates == result.to_dict()["bad_answer_rates"] == {"TextAgent": rate}
    assert str(result).split()[-2:] == ["TextAgent", f"{rate:.1%}"]


def test_a_suite_gives_the_share_at_each_table(monkeypatch):
    monkeypatch.setattr("zwijn_agents._evaluation.suites._MATCHES", 2)
    monkeypatch.setattr(
        "zwijn_agents._evaluation.suites.VARIANTS", {"standard": SHORT, "house": HOUSE}
    )
    agent = TextAgent(lambda prompt: "no idea" if "hands of 5" in prompt else "draw")
    card = run_suite(agent, "variants-v0")
    assert [cell["bad_answer_rate"] for cell in card.to_dict()["results"]] == [0, 0, 1, 1]
    assert "Bad answers: from 0.0% to 100.0%" in str(card)


def test_it_plays_from_the_command_line(zwijn):
    Path("talker.py").write_text(
        "from zwijn_agents import TextAgent\n"
        "def make(config, seed):\n"
        "    return TextAgent(lambda p: 'draw' if 'refused' in p and 'hands of 3' in p else '?')\n"
    )
    outcome = zwijn("evaluate", "talker:make", "greedy", "--mini", "--matches=4", "--json")
    agents = json.loads(outcome.out)["agents"]
    assert [agent.get("bad_answer_rate") for agent in agents] == [0.5, None]


def test_an_error_in_reply_is_no_bad_answer_and_is_not_asked_again():
    calls = []

    def reply(prompt):
        calls.append(prompt)
        raise ConnectionError("the server is down")

    with pytest.raises(AgentError, match="ConnectionError: the server is down"):
        evaluate([TextAgent(reply), "greedy"], SHORT, 8)
    assert len(calls) == 1


def test_mistakes_are_named():
    waiting = observe() | {"action_mask": np.zeros(276, np.int8)}
    for mistake, message in (
        (lambda: TextAgent("gpt2"), "reply must be a function"),
        (lambda: TextAgent(str, retries=-1), "retries must be an integer from 0"),
        (lambda: TextAgent(str, config="mini"), "config must be a GameConfig"),
        (lambda: TextAgent(lambda _: 7).act(observe()), "as text, not 7"),
        (lambda: TextAgent(str).act(observe()["observation"]), "must be a dict"),
        (lambda: TextAgent(str).act(waiting), "allows no move"),
    ):
        with pytest.raises(InputError, match=message):
            mistake()
