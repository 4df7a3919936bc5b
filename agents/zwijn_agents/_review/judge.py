"""What one move cost, going by what its player knew."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from zwijn_agents._numbers import read_seed
from zwijn_agents._players.base import batch_of_one
from zwijn_agents._players.lookahead import Lookahead
from zwijn_agents._seeds import Purpose, derive_seeds
from zwijn_agents.features._decisions import as_batch, looks_unchanged
from zwijn_env import GameConfig, IllegalActionError, InputError, View
from zwijn_env._internal import (
    Array,
    as_scalar,
    illegal_action_message,
    is_integer,
    make_config,
)

_CHOOSING_SAMPLES = 360
_LEAST_LOSS = 0.0005  # less would be printed as 0.0
_FIRST_SAMPLES, _MOST_SAMPLES = 100, 600  # that measure the best move's lead
_WANTED_ERROR = 0.003
_LEAST_MISTAKE = 0.01
_CLEAR = 3  # standard errors: a match has hundreds of moves, so two would name some by chance


class Judgement(NamedTuple):
    """A move beside the best one. Chances are shares, so 0.01 is one point."""

    best: int
    """The best move's action id. It is the move itself, if no other came out better."""
    loss: float
    """How much lower the mover's chance of the match is than after the best move."""
    error: float
    """The standard error of the loss."""

    @property
    def is_mistake(self) -> bool:
        """Whether the loss is a point or more, and clear of its error."""
        return self.loss >= max(_LEAST_MISTAKE, _CLEAR * self.error)


def judge_move(
    observation: Mapping[str, Any], action: int, config: GameConfig | None = None, seed: int = 0
) -> Judgement:
    """Judge a move from PettingZoo's dict of the seat that made it, and from nothing else.

    Give `config` if the game has house rules. `seed` fixes the made-up deals.
    """
    vectors, masks = as_batch(*batch_of_one(observation))
    if not looks_unchanged(vectors):
        raise InputError("judge_move needs the game's own observation, from before any wrapper")
    config, action = None if config is None else make_config(config, {}), as_scalar(action)
    if not (is_integer(action) and action in np.flatnonzero(masks)):
        view = View.of(vectors[0], masks[0])
        raise IllegalActionError(illegal_action_message(action, view, config or GameConfig()))
    return judge(Lookahead("judge_move", config), vectors[0], masks[0], action, read_seed(seed))


def judge(
    lookahead: Lookahead, observation: Array, mask: Array, action: int, seed: int
) -> Judgement:
    from zwijn_agents._players.search import SearchAgent  # imports SciPy

    if np.count_nonzero(mask) == 1:
        return Judgement(int(action), 0.0, 0.0)
    # With the observation in the seeds, the errors of a match's moves do not add up.
    seeds = derive_seeds(seed, Purpose.REVIEW, 2, zlib.crc32(observation.tobytes())).tolist()
    best = SearchAgent(lookahead, _CHOOSING_SAMPLES, seeds[0]).act_batch([observation], [mask])[0]
    if best == action:
        return Judgement(int(action), 0.0, 0.0)

    # Other deals measure its lead: on those that chose it, luck would count as skill.
    moves, generator = np.array([best, action]), np.random.default_rng(seeds[1])
    root = lookahead.rebuild(observation, moves)
    leads = np.subtract(*lookahead.try_moves(root, moves, _FIRST_SAMPLES, generator))
    wanted = min(int(leads.var() / _WANTED_ERROR**2), _MOST_SAMPLES)
    if wanted > len(leads):
        more = lookahead.try_moves(root, moves, wanted - len(leads), generator)
        leads = np.append(leads, np.subtract(*more))
    loss, error = float(leads.mean()), float(leads.std(ddof=1) / np.sqrt(len(leads)))
    if loss < _LEAST_LOSS:
        return Judgement(int(action), 0.0, error)
    return Judgement(int(best), loss, error)
