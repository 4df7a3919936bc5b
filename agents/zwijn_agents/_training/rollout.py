"""Playing one update's moves, and working out what each was worth."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zwijn_agents._runs.progress import Progress
from zwijn_agents._training.credit import seat_returns
from zwijn_agents._training.games import Tables
from zwijn_agents._training.learner import Learner
from zwijn_agents._training.paired import Alternatives, draw_alternatives
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.features._policy import describe, split_forced
from zwijn_agents.networks._built_in import MoveInputs
from zwijn_env._internal import Array

_LEAST_SPREAD = 1e-3  # of the advantages, for a rollout of very few moves


class Minibatch(NamedTuple):
    """One step of all games: the learner's decisions, and every game's state for the critic."""

    inputs: MoveInputs
    log_probs: Tensor
    """Of every legal move, when it was played."""
    tried: Tensor
    """Places in the list of legal moves, one for each advantage."""
    advantages: Tensor
    states: Tensor
    returns: Tensor


class _Turn(NamedTuple):
    """What is known of a minibatch before the rollout has ended."""

    rows: Array
    """The games with a decision of the learner's. A forced move is none."""
    inputs: MoveInputs
    log_probs: Tensor
    chosen: Array
    states: Tensor
    rivals: Alternatives | None
    rival_values: Array | None
    """To the mover."""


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

    def judge(games: Tables, rows: Array) -> tuple[Tensor, Array]:
        """The critic's input for these rows, and all games' values by seat number, or NaN."""
        with progress.timing("features"):
            states = tensor(games.describe(rows))
        with progress.timing("acting"):
            by_seat = np.full((settings.games, games.seats), np.nan, np.float32)
            order = games.seats_from_mover()[rows]
            by_seat[rows[:, None], order] = learner.values(states).cpu().numpy()
        return states, by_seat

    def try_instead(actions: Array, rows: Array, instead: Array) -> Array:
        """What other actions in these rows would be worth to the mover."""
        actions = actions.copy()
        actions[rows] = instead
        with progress.timing("games"):
            twins, earned, ended = tables.play_in_twins(actions, rows)
        worth = earned + judge(twins, rows)[1] * ~ended[:, None]
        return np.asarray(worth[rows, tables.seats_from_mover()[rows, 0]])

    steps, everyone = settings.rollout_steps, np.arange(settings.games)
    values = np.empty((steps + 1, settings.games, tables.seats), np.float32)
    rewards, orders = np.empty_like(values[1:]), np.empty(values[1:].shape, np.int64)
    done = np.empty((steps, settings.games), bool)
    turns = []
    for step in range(steps):
        with progress.timing("features"):
            observations, masks = tables.observe()
            actions, rows = split_forced(observations, masks)
            rows = rows[tables.learner_moves()[rows]]
            decisions = describe(observations, masks, rows)
        with progress.timing("acting"):
            inputs, legal = MoveInputs.of(decisions, learner.device), decisions.legal
            log_probs = learner.log_probs(inputs)
            chosen = legal.sample(log_probs.cpu().numpy(), generator)
            actions[rows] = legal.actions[chosen]
            orders[step] = tables.seats_from_mover()
        states, values[step] = judge(tables, everyone)
        rivals = rival_values = None
        if settings.advantages == "paired":
            rivals = draw_alternatives(legal, log_probs.cpu().numpy(), chosen, generator)
            rival_values = try_instead(actions, rows, legal.actions[rivals.places])
        turns.append(_Turn(rows, inputs, log_probs, chosen, states, rivals, rival_values))
        with progress.timing("games"):
            # A round is an episode: its reward already says what it did for the match.
            rewards[step], done[step] = tables.play(actions)
    values[steps] = judge(tables, everyone)[1]

    players = orders[:, :, 0]
    advantages, returns = seat_returns(players, rewards, done, values, 1.0, settings.gae_lambda)
    returns = np.take_along_axis(returns, orders, axis=2)
    mean, spread = advantages.mean(), max(advantages.std(), _LEAST_SPREAD)
    minibatches = []
    for step, turn in enumerate(turns):
        tried, gains = turn.chosen, advantages[step, turn.rows] - mean
        if turn.rivals is not None:
            worth = rewards[step] + values[step + 1] * ~done[step, :, None]
            lead = worth[turn.rows, players[step, turn.rows]] - turn.rival_values
            tried, gains = turn.rivals.advantages(turn.chosen, lead)
        parts = tensor(tried), tensor(gains / spread), turn.states, tensor(returns[step])
        minibatches.append(Minibatch(turn.inputs, turn.log_probs, *parts))
    return minibatches
