import json
import runpy
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

from zwijn_agents import TrainSettings, evaluate, load_agent, resume, train
from zwijn_agents._cli.main import main
from zwijn_agents.sb3 import SliceExtractor, ZwijnVecEnv
from zwijn_env import GameConfig, View, layout

EXAMPLE = Path(__file__).parents[3] / "examples" / "maskable_ppo.py"
SHORT = {"num_players": 2, "rounds": 2, "max_turns": 12}
SMALL = {"policy_kwargs": {"net_arch": [16]}, "seed": 0, "device": "cpu"}
RUN = {
    **{"algo": "sb3", "players": 2, "rounds": 2, "max_turns": 12, "layers": "16", "games": 8},
    **{"rollout_steps": 8, "steps": 600, "pool_every": 2, "pool_size": 2, "check_matches": 0},
}
START = "fork" if sys.platform == "linux" else None  # which spares each worker its imports

single = partial(gymnasium.make, "zwijn_agents:Zwijn-v0", on_illegal="raise", **SHORT)


def highest(env):
    return 275 - get_action_masks(env)[:, ::-1].argmax(axis=1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sb3") / "run"
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in RUN.items()]
    assert main(["train", f"--out={folder}", *flags]) == 0
    return folder


def test_a_match_restarts_in_its_last_step_and_the_monitor_sees_its_true_return():
    env = VecMonitor(ZwijnVecEnv(8, reward="points", on_illegal="raise", **SHORT))
    env.seed(0)
    env.reset()
    matches = 0
    for _ in range(30):
        observations, _, ended, infos = env.step(highest(env))
        assert [bool(info) for info in infos] == ended.tolist()
        for game in np.flatnonzero(ended):
            info, new = infos[game], View.of(observations[game])
            own, other = View.of(info["terminal_observation"]).scores
            assert info["episode"]["r"] == pytest.approx((other - own) / 100, abs=1e-6)
            assert (info["score"], info["TimeLimit.truncated"]) == (own, False)
            assert (new.to_move, new.round, new.scores) == (0, 0, (0, 0))
            matches += 1
    assert matches >= 16


def test_a_seed_holds_for_the_next_reset_alone_and_neighbours_share_no_deal():
    env = ZwijnVecEnv(8, opponent="random", **SHORT)

    def start(seed):
        env.seed(seed)
        return [env.reset(), env.step(highest(env))[0], env.reset()]

    first = start(0)
    np.testing.assert_equal(first, start(0))
    assert len({row.tobytes() for row in np.concatenate([*first, *start(1)])}) == 48


def test_the_library_s_questions_are_answered():
    env = ZwijnVecEnv(3, render_mode="ansi", **SHORT)
    hands = ([1, 5], [2, 5], [3, 4])
    env.set_options([{"position": {"hands": [hand, [9]], "top": 5}} for hand in hands])
    assert [list(View.of(row).hand) for row in env.reset()] == list(hands)
    assert get_action_masks(env)[:, 5].tolist() == [True, True, False]
    np.testing.assert_equal(env.env_method("action_masks", indices=2), [env.action_masks()[2]])
    assert "2 cards: 2 5" in env.env_method("render", indices=[1])[0]
    assert (env.has_attr("action_masks"), env.has_attr("nonsense")) == (True, False)


def test_the_infos_of_resets_and_of_last_steps_are_those_of_the_library_s_own_vector():
    near_end = {"hands": [[4], [9, 9]], "top": 4, "round": 1}
    positions = [{"position": near_end}, {"position": near_end | {"scores": [99, 0]}}]
    results = []
    for env in ZwijnVecEnv(2, **SHORT), DummyVecEnv([single] * 2):
        env.set_options(positions)
        env.reset()
        first = list(env.reset_infos)
        infos = env.step(np.array([4, 4]))[3]
        results.append([first, [info | {"terminal_observation": 0} for info in infos]])
        assert [info["is_success"] for info in infos] == [True, False]
        assert [info["round"] for info in env.reset_infos] == [0, 0]
        masks = [info["action_mask"] for info in env.reset_infos]
        np.testing.assert_array_equal(masks, get_action_masks(env))
    np.testing.assert_equal(*results)


def test_some_games_may_start_from_a_position():
    env = ZwijnVecEnv(2, **SHORT)
    env.set_options([{}, {"position": {"hands": [[4], [9]], "top": 5}}])
    assert [len(View.of(row).hand) > 1 for row in env.reset()] == [True, False]


def test_slices_are_taken_from_every_frame_of_a_stack():
    env = VecFrameStack(ZwijnVecEnv(2, **SHORT), 4)
    env.reset()
    for _ in range(3):
        stacked = env.step(highest(env))[0]
    expected = stacked.reshape(2, 4, -1)[..., layout.SLICES["hand"]].reshape(2, -1)
    for shape in (4 * 260,), (4, 260):
        extractor = SliceExtractor(gymnasium.spaces.Box(0, 1, shape), ["hand"])
        assert extractor.features_dim == 4 * 14
        np.testing.assert_equal(extractor(torch.tensor(stacked).view(2, *shape)).numpy(), expected)
    with pytest.raises(ValueError, match=r"not the shape \(1044,\)"):
        SliceExtractor(gymnasium.spaces.Box(0, 1, (4 * 261,)))


@pytest.mark.slow
def test_a_model_loads_without_the_module_of_its_schedules(tmp_path, monkeypatch, situations):
    (tmp_path / "my_schedules.py").write_text("def falling(left):\n    return left / 10\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        falling = __import__("my_schedules").falling
        model = MaskablePPO("MlpPolicy", single(), falling, clip_range=falling, **SMALL)
        model.save(tmp_path / "model.zip")
    del sys.modules["my_schedules"]
    expected = model.predict(situations[0], action_masks=situations[1] > 0, deterministic=True)[0]
    agent = load_agent(f"sb3:{tmp_path / 'model.zip'}")
    assert agent.act_batch(*situations).tolist() == expected.tolist()


@pytest.mark.slow
def test_a_model_ignores_the_caller_s_autocast_and_default_dtype(run, situations):
    name = f"sb3:{run / 'model.zip'}"
    expected = load_agent(name).probabilities(*situations)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu", torch.bfloat16):
            np.testing.assert_equal(load_agent(name).probabilities(*situations), expected)
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_forfeit_ends_that_game_alone():
    env = ZwijnVecEnv(2, **SHORT)
    env.reset()
    with pytest.warns(UserWarning, match="game 1: .*forfeited"):
        _, rewards, ended, infos = env.step(np.array([0, 275]))
    assert (rewards.tolist(), ended.tolist(), infos[1]["forfeited"]) == ([0, -1], [0, 1], 1)
    assert env.step(highest(env))[2].tolist() == [False, False]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
@pytest.mark.parametrize(
    "make",
    [
        single,
        lambda: VecNormalize(VecMonitor(ZwijnVecEnv(4, on_illegal="raise", **SHORT))),
        lambda: VecMonitor(SubprocVecEnv([single, single], START)),
    ],
    ids=["single", "native", "subprocesses"],
)
def test_stock_maskable_ppo_trains_and_is_evaluated_without_an_illegal_move(make):
    model = MaskablePPO("MlpPolicy", make(), n_steps=32, batch_size=32, n_epochs=1, **SMALL)
    env = model.get_env()
    try:
        model.learn(32 * env.num_envs)
        returns, _ = evaluate_policy(model, env, 4, return_episode_rewards=True)
    finally:
        env.close()
    assert len(model.ep_info_buffer) >= 2
    assert model.ep_success_buffer  # what the library logs as success_rate
    assert len(returns) == 4
    assert set(returns) <= {-1, 0, 1}


@pytest.mark.slow
def test_each_move_in_the_rollout_buffer_lies_beside_its_own_observation():
    model = MaskablePPO("MlpPolicy", ZwijnVecEnv(2, **SHORT), n_steps=32, n_epochs=1, **SMALL)
    buffer = model.learn(64).rollout_buffer
    moves = zip(buffer.observations, buffer.action_masks, strict=True)
    for view in (View.of(*move) for move in moves):
        assert all(set(move.cards) <= set(view.hand) for move in view.legal_moves)
    assert buffer.action_masks[:, 1:].any()


@pytest.mark.slow
def test_a_run_holds_both_formats_and_they_choose_the_same_moves(run, situations):
    observations, masks = situations
    ours, theirs = load_agent(run), load_agent(f"sb3:{run / 'model.zip'}")
    model = MaskablePPO.load(run / "model.zip", device="cpu")
    actions, _ = model.predict(observations, action_masks=masks.astype(bool), deterministic=True)
    assert len(set(actions)) > 10
    assert ours.act_batch(*situations).tolist() == actions.tolist()
    assert theirs.act_batch(*situations).tolist() == actions.tolist()
    chances = ours.probabilities(*situations)
    np.testing.assert_allclose(theirs.probabilities(*situations), chances, atol=1e-6)


@pytest.mark.slow
def test_the_command_takes_a_model_only_with_its_prefix(run, capsys):
    flags = ["greedy", "--players=2", "--rounds=1", "--matches=4", "--json"]
    assert main(["evaluate", str(run / "model.zip"), *flags]) == 2
    assert f"sb3:{run / 'model.zip'}: loading that format runs code" in capsys.readouterr().err
    assert main(["evaluate", f"sb3:{run / 'model.zip'}", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["matches"] == 4


@pytest.mark.slow
def test_a_resumed_run_ends_as_an_unbroken_one_does(run, tmp_path):
    broken = train(TrainSettings(out=tmp_path / "run", **RUN), callback=lambda m: m["steps"] < 300)
    assert not json.loads((broken / "run.json").read_text())["finished"]
    resume(broken)
    np.testing.assert_equal(*(load_file(f / "policy.safetensors") for f in (broken, run)))
    assert len({MaskablePPO.load(f / "model.zip").num_timesteps for f in (broken, run)}) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "options"), [(PPO, {}), (DQN, {"buffer_size": 1})])
def test_a_model_without_masks_plays_legally_and_leaves_the_generators_alone(
    algorithm, options, tmp_path
):
    algorithm("MlpPolicy", single(), **options, **SMALL).save(tmp_path / "model")  # adds .zip
    before = torch.get_rng_state()
    agents = [f"sb3:{tmp_path / 'model'}", "greedy"]
    assert evaluate(agents, GameConfig(**SHORT), matches=8).matches == 8
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_a_file_that_is_no_model_of_this_game_is_explained(tmp_path):
    PPO("MlpPolicy", "CartPole-v1", **SMALL).save(tmp_path / "pole.zip")
    (tmp_path / "text.zip").write_text("not an archive")
    for name, message in (("pole", r"shape \(4,\)"), ("text", "is not a"), ("none", "no file")):
        with pytest.raises(ValueError, match=message):
            load_agent(f"sb3:{tmp_path / name}.zip")


@pytest.mark.slow
def test_the_example_trains_saves_and_evaluates(tmp_path, monkeypatch, capsys):
    distribution = torch.distributions.Distribution  # the example changes this for the process
    monkeypatch.setattr(distribution, "_validate_args", distribution._validate_args)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [EXAMPLE.name, "--minutes=1e-9", "--matches=4"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    printed = capsys.readouterr().out
    assert "Trained on 8,192 moves" in printed
    assert "sb3:model.zip" in printed
