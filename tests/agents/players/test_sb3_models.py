"""A model of Stable-Baselines3 is an agent: from its files, or in the middle of its training."""

import copy
import pickle
import random
import sys
import types
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from zwijn_agents import evaluate, hint, load_agent, run_suite, tournament
from zwijn_agents.sb3 import ZwijnVecEnv
from zwijn_env import GameConfig, InputError

ID = "zwijn_agents:Zwijn-v0"
SHORT = GameConfig(num_players=2, rounds=1, max_turns=12)

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*The match is forfeited")


def games(**options):
    return ZwijnVecEnv(4, config=SHORT, **options)


def maskable(env=None, **policy_options):
    env = env or games()
    policy = "MlpPolicy" if env.observation_space.shape else "MultiInputPolicy"
    options = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "seed": 0, "device": "cpu"}
    return MaskablePPO(policy, env, policy_kwargs={"net_arch": [16], **policy_options}, **options)


def its_own_choices(model, observations, masks):
    if isinstance(model.observation_space, gymnasium.spaces.Dict):
        observations = {"observation": observations, "action_mask": masks}
    if normaliser := model.get_vec_normalize_env():
        observations = normaliser.normalize_obs(observations)
    return model.predict(observations, action_masks=masks > 0, deterministic=True)[0].tolist()


@pytest.fixture(scope="module")
def model():
    return maskable().learn(32)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("live") / "model.zip")
    return f"sb3:{path}"


@pytest.mark.slow
@pytest.mark.parametrize("normalises", [False, True])
@pytest.mark.parametrize("with_mask", [False, True])
def test_it_plays_as_it_trains_and_a_copy_as_it_did(with_mask, normalises, situations):
    env = games(mask_in_observation=with_mask)
    model = maskable(VecNormalize(env) if normalises else env).learn(32)
    agent, earlier = load_agent(model), its_own_choices(model, *situations)
    copies = copy.deepcopy(agent), pickle.loads(pickle.dumps(copy.deepcopy(agent)))
    model.learn(64)
    assert agent.act_batch(*situations).tolist() == its_own_choices(model, *situations) != earlier
    assert [one.act_batch(*situations).tolist() for one in copies] == [earlier, earlier]


@pytest.mark.slow
@pytest.mark.parametrize("sample", [False, True])
def test_evaluations_give_what_its_file_gives(model, saved, sample):
    live, stored = (evaluate([a, "random"], SHORT, 40, sample=sample) for a in (model, saved))
    assert live.agents[0].name == "MaskablePPO"
    np.testing.assert_equal(live.deal_scores, stored.deal_scores)
    live, stored = (tournament([a, "random"], SHORT, 40, sample=sample) for a in (model, saved))
    np.testing.assert_equal(live.deal_wins, stored.deal_wins)


def test_a_hint_is_that_of_its_file(model, saved):
    position = {"hands": [[2, 3, 5, "farmer"], [9]], "top": 5}
    assert hint(position, model).moves == hint(position, saved).moves


@pytest.mark.slow
def test_the_suite_takes_it(model, monkeypatch):
    monkeypatch.setattr("zwijn_agents._evaluation.suites._MATCHES", 2)
    assert "MaskablePPO" in str(run_suite(model, "variants-v0"))


def test_a_factory_may_return_it(model, situations, monkeypatch):
    monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(make=lambda config, seed: model))
    chosen = load_agent("mine:make").act_batch(*situations)
    assert chosen.tolist() == its_own_choices(model, *situations)


def test_as_an_opponent_it_plays_as_its_file(model, saved):
    def play(opponent):
        single = gymnasium.make(ID, opponent=opponent, config=SHORT)
        vector, later = gymnasium.make_vec(ID, 4, opponent=[opponent], config=SHORT), games()
        later.set_attr("opponent", opponent)
        single.reset(seed=0), vector.reset(seed=0), later.seed(0), later.reset()
        draws = np.zeros(4, int)
        return [(single.step(0)[0], vector.step(draws)[0], later.step(draws)[0]) for _ in range(4)]

    np.testing.assert_equal(play(model), play(saved))


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, to save a worker's import of torch")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_its_agent_can_be_sent_to_a_worker(model, saved):
    def play(opponent):
        envs.env_method("set_wrapper_attr", "opponent", opponent)
        envs.seed(0), envs.reset()
        return [envs.step([0])[0] for _ in range(4)]

    envs = SubprocVecEnv([partial(gymnasium.make, ID, config=SHORT)], "fork")
    try:
        np.testing.assert_equal(play(load_agent(model)), play(saved))
    finally:
        envs.close()


class Restless(FlattenExtractor):
    """Whatever a network can do to make asking it matter: statistics, dropout and noise."""

    def __init__(self, space):
        super().__init__(space)
        self.layers = torch.nn.Sequential(torch.nn.BatchNorm1d(260), torch.nn.Dropout(0.1))

    def forward(self, observations):
        return self.layers(observations) + torch.randn(260) / 100


class Evaluating(BaseCallback):
    def _on_step(self):
        return True

    def _on_rollout_start(self):
        evaluate([self.model, "random"], SHORT, 4, sample=True)

    _on_rollout_end = _on_rollout_start


def test_a_callback_that_evaluates_changes_nothing_in_the_training():
    def train(callback):
        model = maskable(VecNormalize(games()), features_extractor_class=Restless)
        weights = model.learn(96, callback).policy.state_dict()
        generators = torch.get_rng_state().numpy(), np.random.get_state(), random.getstate()  # noqa: NPY002
        statistics = vars(model.get_vec_normalize_env().obs_rms)
        return {name: tensor.numpy() for name, tensor in weights.items()}, generators, statistics

    np.testing.assert_equal(train(Evaluating()), train(None))


def test_each_layer_keeps_its_mode_and_its_statistics(situations):
    model = maskable(features_extractor_class=Restless)
    model.policy.train().mlp_extractor.eval()
    modes = [module.training for module in model.policy.modules()]
    load_agent(model).act_batch(*situations)
    assert [module.training for module in model.policy.modules()] == modes
    assert model.policy.features_extractor.layers[0].num_batches_tracked == 0


def test_it_trains_against_itself_and_is_still_saved(tmp_path, situations):
    model = maskable(VecNormalize(games(on_illegal="raise"), norm_obs=False))
    model.get_env().set_attr("opponent", model)
    model.learn(64).save(tmp_path / "model.zip")
    assert model.get_env().get_attr("opponent") == [model] * 4
    chosen = load_agent(f"sb3:{tmp_path / 'model.zip'}").act_batch(*situations)
    assert chosen.tolist() == its_own_choices(model, *situations)


@pytest.mark.parametrize("algorithm", [PPO, A2C, TRPO, DQN, QRDQN])
@pytest.mark.parametrize("with_mask", [False, True])
def test_an_algorithm_without_masks_plays_its_best_legal_move(
    algorithm, with_mask, situations, tmp_path
):
    options = {"buffer_size": 4} if algorithm in (DQN, QRDQN) else {}
    policy, env = ("MlpPolicy", "MultiInputPolicy")[with_mask], games(mask_in_observation=with_mask)
    model = algorithm(policy, env, policy_kwargs={"net_arch": [4]}, seed=0, device="cpu", **options)
    model.save(tmp_path / "model.zip")
    observations, masks = situations[0][:20], situations[1][:20]
    anything = np.ones_like(masks)
    seen = {"observation": observations, "action_mask": anything} if with_mask else observations
    unmasked = model.predict(seen, deterministic=True)[0]
    for agent in load_agent(model), load_agent(f"sb3:{tmp_path / 'model.zip'}"):
        assert agent.act_batch(observations, anything).tolist() == unmasked.tolist()
        assert masks[np.arange(20), agent.act_batch(observations, masks)].all()


@pytest.fixture(scope="module")
def normalised():
    return maskable(VecNormalize(games())).learn(32)


@pytest.fixture
def save(normalised, tmp_path, monkeypatch):
    """Saves that model and its statistics. `others` get those of another training."""
    monkeypatch.chdir(tmp_path)

    def write(model, statistics=None, others=()):
        for name in filter(None, [statistics, *others]):
            Path(name).parent.mkdir(exist_ok=True)
            own = (
                normalised.get_vec_normalize_env() if name == statistics else VecNormalize(games())
            )
            own.save(name)
        normalised.save(model)

    return write


@pytest.mark.parametrize(
    ("model", "statistics", "others"),
    [
        ("model.zip", "vec_normalize.pkl", ["rl_model_vecnormalize_8_steps.pkl"]),
        ("ppo.zip", "stats", []),
        ("ppo.zip", "ppo_vecnormalize.pkl", ["vecnormalize.pkl", "ppo_2_vecnormalize.pkl"]),
        ("c++/ppo.zip", "c++/ppo.pkl", []),
        ("Zwijn-v0.zip", "Zwijn-v0/vecnormalize.pkl", []),  # the RL Zoo
        ("best_model.zip", "Zwijn-v0/vecnormalize.pkl", []),
    ],
)
def test_a_saved_model_plays_with_the_statistics_beside_it(
    model, statistics, others, save, normalised, situations
):
    save(model, statistics, others)
    agent = load_agent(f"sb3:{model}")
    for one in agent, copy.deepcopy(agent):
        assert one.act_batch(*situations).tolist() == its_own_choices(normalised, *situations)


def test_each_checkpoint_of_the_callback_has_its_own_statistics(tmp_path, situations):
    callback = CheckpointCallback(8, tmp_path, save_vecnormalize=True)
    maskable(VecNormalize(games())).learn(64, callback)
    for steps in (32, 64):
        path = tmp_path / f"rl_model_{steps}_steps.zip"
        env = VecNormalize.load(tmp_path / f"rl_model_vecnormalize_{steps}_steps.pkl", games())
        agents = load_agent(f"sb3:{path}"), load_agent(MaskablePPO.load(path, env))
        np.testing.assert_equal(*(agent.probabilities(*situations) for agent in agents))


@pytest.mark.parametrize(
    "others", [[], ["other_vecnormalize.pkl"], ["vecnormalize.pkl", "stats.pkl"]], ids=str
)
def test_without_statistics_that_are_surely_its_own_they_must_be_named(
    others, save, normalised, situations
):
    save("model.zip", "kept/a+b.bin", others)
    with pytest.raises(InputError, match=r"VecNormalize.*sb3:model\.zip\+FILE"):
        load_agent("sb3:model.zip")
    chosen = load_agent("sb3:model.zip+kept/a+b.bin").act_batch(*situations)
    assert chosen.tolist() == its_own_choices(normalised, *situations)


def test_statistics_that_do_not_fit_are_named(save):
    save("model.zip", "whole.pkl")
    Path("cut.pkl").write_bytes(Path("whole.pkl").read_bytes()[:-99])
    Path("list.pkl").write_bytes(pickle.dumps([]))
    VecNormalize(games(mask_in_observation=True)).save("dict.pkl")
    causes = {"cut": "is not a file of", "list": "holds a list", "dict": "is another model's"}
    for name, cause in (causes | {"none": "for the statistics"}).items():
        with pytest.raises(InputError, match=rf"{name}\.pkl,? {cause}"):
            load_agent(f"sb3:model.zip+{name}.pkl")


def test_a_name_lists_its_files_and_a_plain_model_ignores_statistics(save, model, situations):
    from zwijn_agents._players.loading import lasting_name, sb3_files, sb3_name

    save("model.zip", "vecnormalize.pkl")
    model.save("plain.zip")
    files = [Path("model.zip"), Path("vecnormalize.pkl")]
    assert sb3_files("sb3:model") == sb3_files(sb3_name(files)) == files
    assert sb3_files(lasting_name(sb3_name(files))) == [file.resolve() for file in files]
    assert (sb3_files("sb3:plain.zip"), sb3_files("greedy")) == ([Path("plain.zip")], [])
    chosen = load_agent("sb3:plain.zip").act_batch(*situations)
    assert chosen.tolist() == its_own_choices(model, *situations)


@pytest.mark.parametrize("with_mask", [False, True])
def test_a_live_model_that_lost_its_statistics_is_refused(with_mask, tmp_path, situations):
    fresh = partial(games, mask_in_observation=with_mask)
    model, path = maskable(VecNormalize(fresh())).learn(32), tmp_path / "model.zip"
    model.save(path)
    model.get_vec_normalize_env().save(tmp_path / "statistics.pkl")
    for env in None, fresh(), VecNormalize(fresh()):
        with pytest.raises(InputError, match=r"set_env\(VecNormalize\.load"):
            load_agent(lost := MaskablePPO.load(path, env))
    lost.set_env(VecNormalize.load(tmp_path / "statistics.pkl", fresh()))
    for agent in load_agent(lost), load_agent(f"sb3:{path}"):
        assert agent.act_batch(*situations).tolist() == its_own_choices(model, *situations)


def test_a_model_behind_another_normaliser_is_refused():
    model = maskable(gymnasium.wrappers.NormalizeObservation(gymnasium.make(ID, config=SHORT)))
    with pytest.raises(InputError, match="trained on changed observations"):
        load_agent(model.learn(8))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: PPO("MlpPolicy", "CartPole-v1", device="cpu"), r"PPO cannot play: .* \(4,\)"),
        (lambda: maskable(VecFrameStack(games(), 2)), r"shape \(520,\)"),
        (lambda: RecurrentPPO("MlpLstmPolicy", games(), device="cpu"), "it is recurrent"),
        (lambda: ARS("LinearPolicy", games(), device="cpu"), "the mask cannot be applied"),
        (lambda: MaskablePPO, "is a class"),
    ],
)
def test_a_model_that_cannot_play_rightly_is_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        evaluate([make(), "random"], SHORT, 2)


def test_a_subclass_with_a_method_act_plays_by_it():
    class Drawing(MaskablePPO):
        def act(self, observation):
            return 0

    ranked = hint({"hands": [[5, 6], [9]], "top": 5}, Drawing("MlpPolicy", games())).moves
    assert (ranked[0].move.action, ranked[0].probability) == (0, 1)


def test_statistics_that_another_model_may_own_are_not_taken(save):
    save("model.zip", "vec_normalize.pkl")
    maskable(VecNormalize(games())).learn(64).save("other.zip")
    load_agent("sb3:model.zip")
    with pytest.raises(InputError, match="needs the statistics"):
        load_agent("sb3:other.zip")
