"""The examples run, learn, and pay each seat its own rewards."""

import json
import re
import runpy
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from zwijn_agents import TrainSettings, evaluate, train
from zwijn_env import BatchEnv, GameConfig

EXAMPLES = Path(__file__).parents[2] / "examples"
LEARNERS = ["tianshou_dqn", "torchrl_ppo"]

pytestmark = pytest.mark.filterwarnings("ignore:PettingZoo in TorchRL is tested using")


def path_of(name):
    if name in LEARNERS:
        pytest.importorskip(name.partition("_")[0])
    return str(EXAMPLES / f"{name}.py")


def load(name):
    return SimpleNamespace(**runpy.run_path(path_of(name)))


@pytest.fixture
def run(monkeypatch, capsys):
    """Run an example as a script, and return what it printed."""

    def run(name, *arguments):
        path = path_of(name)
        monkeypatch.setattr(sys, "argv", [path, *map(str, arguments)])
        runpy.run_path(path, run_name="__main__")
        return capsys.readouterr().out

    return run


def implied_returns(scores):
    """Each seat's return under `reward="points"`, from one match's final scores."""
    scores = np.asarray(scores, float)
    return ((scores.sum() - scores) / (len(scores) - 1) - scores) / 100


def win_rate(output):
    return float(re.search(r"^\w+Agent +([\d.]+)%", output, re.MULTILINE)[1])


def moves_trained(output):
    return int(re.search(r"Trained on ([\d,]+) moves", output)[1].replace(",", ""))


def episode_totals(rewards, done):
    assert done[-1]
    return np.array([part.sum() for part in np.split(rewards, np.flatnonzero(done)[:-1] + 1)])


def test_the_pettingzoo_loop_pays_each_seat_what_the_scores_imply(run):
    rows = re.findall(r"(player_\d): (\d+) penalty points, return (\S+)", run("pettingzoo_loop"))
    names, scores, returns = zip(*sorted(rows), strict=True)
    assert names == ("player_0", "player_1", "player_2")
    assert len(set(scores)) > 1
    assert list(map(float, returns)) == pytest.approx(implied_returns(scores), abs=1e-3)


@pytest.mark.slow
def test_tianshou_credits_each_seat_what_the_scores_imply():
    example = load("tianshou_dqn")
    torch.manual_seed(0)
    collector = example.make_collector(example.make_policy(), games=3, seed=0)
    finals = []

    def keep_scores(_actions, step):
        for env in collector.env.get_env_attr("env", step.info.env_id[step.done]):
            finals.append((env, env.get_position()["scores"]))

    collector.set_on_step_hook(keep_scores)
    with example.policy_within_training_step(collector.policy):
        moves = example.play_matches(collector)
    scores = dict(finals)
    assert len(finals) == len(scores) == 3
    by_seat = np.array(
        [implied_returns(scores[env]) for env in collector.env.get_env_attr("env")]
    ).T

    own = example.own_transitions(moves)
    for seat, expected in enumerate(by_seat):
        mine = own[own.obs.agent_id == f"player_{seat}"]
        assert episode_totals(mine.rew, mine.terminated) == pytest.approx(expected, abs=1e-5)
        naive = moves.rew[:, seat] * (moves.obs.agent_id == f"player_{seat}")
        assert episode_totals(naive, moves.done) != pytest.approx(expected, abs=1e-3)

    # The replay buffer takes the row after a move as its successor, so that must be the mover's.
    going_on = np.flatnonzero(~own.terminated)
    assert (own.obs.agent_id[going_on] == own.obs.agent_id[going_on + 1]).all()
    for name in ("player_0", "player_1"):
        played = moves.obs.obs[moves.obs.agent_id == name]
        assert np.array_equal(own.obs.obs[own.obs.agent_id == name], played)


@pytest.mark.slow
def test_torchrl_credits_each_seat_what_the_scores_imply():
    example = load("torchrl_ppo")
    torch.manual_seed(0)
    actor = example.make_actor()
    match = example.play_match(example.make_env(seed=0), actor)
    expected = implied_returns(match["next", "seats", "info", "score"][-1].tolist())

    own = example.own_transitions(match)
    likeliest = example.TorchRLAgent(actor).act_batch(own[example.VECTOR], own["action_mask"])
    assert (own["action"].numpy() != likeliest).any(), "training moves must be sampled"
    done = own["next", "done"][:, 0].numpy()
    totals = episode_totals(own["next", "reward"][:, 0].numpy(), done)
    assert totals == pytest.approx(expected, abs=1e-5)
    naive = (match["next", "seats", "reward"][..., 0] * match["seats", "mask"]).sum(dim=0)
    assert naive.numpy() != pytest.approx(expected, abs=1e-3)

    # A move's successor is the same seat's next move, which is the row after it.
    seen, moved = match["seats"][example.VECTOR], match["seats", "mask"]
    in_order = torch.cat([seen[moved[:, seat], seat] for seat in range(2)])
    assert torch.equal(own[example.VECTOR], in_order)
    going_on = np.flatnonzero(~done)
    assert torch.equal(own["next"][example.VECTOR][going_on], in_order[going_on + 1])


@pytest.mark.slow
@pytest.mark.parametrize(("name", "steps"), [("tianshou_dqn", 8000), ("torchrl_ppo", 3000)])
def test_a_short_training_beats_the_untrained_network(run, name, steps):
    before = run(name, "--steps", 0, "--matches", 300)
    after = run(name, "--steps", steps, "--matches", 300)
    assert moves_trained(before) == 0
    assert moves_trained(after) >= steps
    assert "300 matches of 2 players" in after
    assert win_rate(after) > max(60, win_rate(before) + 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_an_agent_acts_alone_as_it_does_in_a_batch(name):
    example = load(name)
    torch.manual_seed(0)
    if name == "tianshou_dqn":
        agent = example.TianshouAgent(example.make_policy())
    else:
        agent = example.TorchRLAgent(example.make_actor())
    step = BatchEnv(8, seed=0, num_players=2).reset()
    alone = [
        agent.act({"observation": row, "action_mask": mask})
        for row, mask in zip(step.observation, step.action_mask, strict=True)
    ]
    assert alone == agent.act_batch(step.observation, step.action_mask).tolist()
    assert step.action_mask[np.arange(8), alone].all()


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_a_budget_in_minutes_replaces_the_one_in_steps(run, name):
    # The clock is first read after one batch of matches, so any tiny budget gives just that one.
    by_clock = run(name, "--minutes", 1e-9, "--matches", 20, "--seed", 3)
    by_steps = run(name, "--steps", 1, "--matches", 20, "--seed", 3)
    assert moves_trained(by_clock) == moves_trained(by_steps) > 0
    assert by_clock.splitlines()[1:] == by_steps.splitlines()[1:]


@pytest.mark.slow
def test_the_attention_network_learns(tmp_path):
    network = load("attention_policy").CardAttention
    size = {"players": 2, "games": 256, "rollout_steps": 16, "steps": 60_000, "check_matches": 0}
    folder = train(TrainSettings(policy=network, out=tmp_path, **size))
    result = evaluate([folder, "random"], GameConfig(num_players=2), matches=400)
    assert result.agents[0].win_rate_ci[0] > 0.65


@pytest.mark.slow
def test_maskable_ppo_replaces_only_its_own_model(run, tmp_path, monkeypatch, capsys):
    distribution = torch.distributions.Distribution  # the example changes this for the process
    monkeypatch.setattr(distribution, "_validate_args", distribution._validate_args)
    monkeypatch.chdir(tmp_path)
    short, theirs = ("--minutes=1e-9", "--matches=4"), Path("model.zip")
    with zipfile.ZipFile(theirs, "w") as archive:
        archive.writestr("data", "somebody's model")
    before = theirs.read_bytes()
    with pytest.raises(SystemExit):
        run("maskable_ppo", *short)
    assert (theirs.read_bytes(), "--overwrite" in capsys.readouterr().err) == (before, True)
    for flags in (["--overwrite"], []):
        printed = run("maskable_ppo", *short, *flags)
        assert (moves_trained(printed), "sb3:model.zip" in printed) == (8192, True)


@pytest.mark.slow
def test_a_hopeless_run_is_stopped_and_logged(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tracker.jsonl").write_text("mine")
    run("early_stopping", "--steps", 320_000)
    assert Path("tracker.jsonl").read_text() == "mine"
    rows = [json.loads(line) for line in Path("tracker-2.jsonl").read_text().splitlines()]
    assert [row["steps"] for row in rows] == [*range(4096, 65_537, 4096)]
    (summary,) = tmp_path.glob("runs/*/run.json")
    assert not json.loads(summary.read_text())["finished"]
