"""TorchRL's PPO learns the two-player game by self-play, with one network for both seats."""

import argparse
import time
from collections.abc import Mapping
from typing import Any

import torch
from tensordict import TensorDict
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, PettingZooWrapper, set_exploration_type
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from zwijn_agents import credit_moves, evaluate
from zwijn_env import GameConfig, actions, layout, zwijn_v0

# Each round's points are a far denser signal than the win at the end.
GAME = GameConfig(num_players=2, reward="points")
VECTOR = ("observation", "observation")  # where the wrapper puts a seat's observation


class TorchRLAgent:
    """The actor's likeliest legal move, as `evaluate` takes it."""

    def __init__(self, actor: ProbabilisticActor) -> None:
        self.actor = actor

    def act(self, observation: Mapping[str, Any]) -> int:
        return int(self.act_batch(observation["observation"], observation["action_mask"]))

    def act_batch(self, observations: Any, action_masks: Any) -> Any:
        inputs = TensorDict({VECTOR: observations, "action_mask": action_masks != 0})
        with torch.no_grad(), set_exploration_type(ExplorationType.MODE):
            return self.actor(inputs)["action"].numpy()


def network(outputs: int) -> MLP:
    return MLP(layout.OBSERVATION_SIZE, outputs, num_cells=[128], activation_class=torch.nn.ReLU)


def make_actor() -> ProbabilisticActor:
    return ProbabilisticActor(
        TensorDictModule(network(actions.NUM_ACTIONS), [VECTOR], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )


def make_env(seed: int) -> PettingZooWrapper:
    env = zwijn_v0.raw_env(config=GAME)
    groups = {"seats": env.possible_agents}
    return PettingZooWrapper(env, group_map=groups, use_mask=True, seed=seed)


def play_match(env: PettingZooWrapper, actor: ProbabilisticActor) -> TensorDict:
    """A whole match. Under "seats", each step has a row per seat; "mask" marks the mover's."""

    def policy(step: TensorDict) -> TensorDict:
        actor(step["seats"])
        return step

    with torch.no_grad(), set_exploration_type(ExplorationType.RANDOM):  # PPO needs samples
        return env.rollout(GAME.rounds * GAME.max_turns, policy)


def own_transitions(match: TensorDict) -> TensorDict:
    """Each seat's moves in a row, with all that it earned up to its next one.

    TorchRL files every seat's reward under the step that ended the round, so the rows that "mask"
    keeps lack those earned off-turn. Regrouped, the moves are single-agent data.
    """
    movers = match["seats", "mask"].int().argmax(dim=1)
    rewards = match["next", "seats", "reward"].mT
    credit = credit_moves(movers[:, None], rewards, match["next", "done"])
    own = match["seats"][match["seats", "mask"]].exclude("info", "logits")
    own["next", "observation"] = own["observation"][credit.next_step[:, 0]]  # unused when done
    own["next", "reward"] = torch.tensor(credit.rewards, dtype=torch.float32)
    own["next", "done"] = own["next", "terminated"] = torch.tensor(credit.done)
    return own[movers.argsort(stable=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, default=30_000, help="moves, by either seat")
    budget.add_argument("--minutes", type=float, help="train by the clock instead")
    parser.add_argument("--matches", type=int, default=4000, help="to evaluate with")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(args.seed)

    env, actor, critic = make_env(args.seed), make_actor(), ValueOperator(network(1), [VECTOR])
    advantage = GAE(gamma=0.99, lmbda=0.8, value_network=critic, average_gae=True)
    ppo = ClipPPOLoss(actor, critic, entropy_coeff=0.01)
    optimizer = torch.optim.Adam(ppo.parameters(), lr=2e-3)

    steps, seconds, start = 0, 0.0, time.monotonic()
    while steps < args.steps if args.minutes is None else seconds < 60 * args.minutes:
        moves = torch.cat([own_transitions(play_match(env, actor)) for _ in range(4)])
        with torch.no_grad():
            advantage(moves)
        for _ in range(3):
            for rows in torch.randperm(len(moves)).chunk(4):
                losses = ppo(moves[rows])
                loss = losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        steps, seconds = steps + len(moves), time.monotonic() - start

    print(f"Trained on {steps:,} moves in {seconds:.0f} s.")
    print(evaluate([TorchRLAgent(actor), "random"], GAME, args.matches, args.seed))


if __name__ == "__main__":
    main()
