"""Playing one update's moves, and working out what each was worth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zwijn_agents._compiled.critic_features import describe_states
from zwijn_agents._compiled.features import describe, split_forced
from zwijn_agents._compiled.legal import Array
from zwijn_agents._network.policies import MoveInputs
from zwijn_agents._training.credit import seat_returns
from zwijn_agents._training.learner import Learner
from zwijn_agents._training.progress import Progress
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents._training.tables import Tables


class Minibatch(NamedTuple):
    """The learner's decisions in one step of all games. Forced moves are in no minibatch."""

    inputs: MoveInputs
    log_chances: Tensor
    """Of every legal move, when it was played."""
    chosen: Tensor
    """Places in the list of legal moves."""
    states: Tensor
    advantages: Tensor
    returns: Tensor


@torch.no_grad()
def play_rollout(
    tables: Tables,
    learner: Learner,
    generator: np.random.Generator,
    settings: TrainSettings,
    progress: Progress,
) -> list[Minibatch]:
    def tensor(array: Array) -> Tensor:
        return torch.from_numpy(array).to(learner.device)

    def judge(step: int, rows: Array) -> Tensor:
        """Note the critic's values of these games, by seat number, and return its input."""
        with progress.timing("features"):
            states = tensor(describe_states(tables.states(), rows, tables.seats))
        with progress.timing("acting"):
            orders[step] = tables.seats_from_mover()
            values[step, rows[:, None], orders[step, rows]] = learner.values(states).cpu().numpy()
        return states

    steps, games = settings.rollout_steps, settings.games
    values = np.full((steps + 1, games, tables.seats), np.nan, np.float32)
    orders = np.empty(values.shape, np.int64)
    rewards, done = np.empty_like(values[1:]), np.empty((steps, games), bool)
    decided = []
    for step in range(steps):
        with progress.timing("features"):
            observations, masks = tables.observe()
            actions, rows = split_forced(observations, masks)
            rows = rows[tables.learner_moves()[rows]]
            decisions = describe(observations, masks, rows)
        with progress.timing("acting"):
            inputs = MoveInputs.of(decisions, learner.device)
            log_chances = learner.log_chances(inputs)
            chosen = decisions.legal.sample(log_chances.cpu().numpy(), generator)
            actions[rows] = decisions.legal.actions[chosen]
        decided.append((rows, (inputs, log_chances, tensor(chosen), judge(step, rows))))
        with progress.timing("games"):
            # A round is an episode: its reward already says what it did for the match.
            rewards[step], done[step] = tables.play(actions)
    judge(steps, np.arange(games))

    players = orders[:-1, :, 0]
    advantages, returns = seat_returns(players, rewards, done, values, 1.0, settings.gae_lambda)
    returns = np.take_along_axis(returns, orders[:-1], axis=2)
    known = advantages[~np.isnan(advantages)]
    if len(known) > 1:
        advantages = (advantages - known.mean()) / (known.std() + 1e-8)
    return [
        Minibatch(*parts, tensor(advantages[step, rows]), tensor(returns[step, rows]))
        for step, (rows, parts) in enumerate(decided)
    ]
