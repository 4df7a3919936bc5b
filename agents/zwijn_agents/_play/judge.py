"""The one judge of hints and reviews: the best move, and what any other costs beside it."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.seeds import Purpose, derive_seeds
from zwijn_agents._players.base import batch_of_one
from zwijn_agents._players.search import Lookahead, SearchAgent
from zwijn_agents.features._decisions import as_batch, looks_unchanged
from zwijn_env import GameConfig, IllegalActionError, InputError, View
from zwijn_env._internal import Array, as_scalar, illegal_action_message, is_integer, make_config

_CHOOSING_SAMPLES = 360
_STAGES = (100, 100, 200, 200)  # deals that measure the best move's lead, until its error is small:
_WANTED_ERROR, _WANTED_SHARE = 0.003, 0.1  # as a chance, or as a share of that lead
_LEAST_LOSS = 0.0005  # less would be printed as 0.0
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

    No observation shows the house rules, so give those as `config`. `seed` fixes the made-up deals.
    """
    vectors, masks = as_batch(*batch_of_one(observation))
    if not looks_unchanged(vectors):
        raise InputError("judge_move needs the game's own observation, from before any wrapper")
    config, action = None if config is None else make_config(config, {}), as_scalar(action)
    if not (is_integer(action) and action in np.flatnonzero(masks)):
        view = View.of(vectors[0], masks[0])
        raise IllegalActionError(illegal_action_message(action, view, config or GameConfig()))
    lookahead = Lookahead("judge_move", config)
    return judge(lookahead, vectors[0], masks[0], [action], read_seed(seed))[0]


def judge(
    lookahead: Lookahead, observation: Array, mask: Array, actions: Sequence[int], seed: int
) -> list[Judgement]:
    """A move's judgement does not depend on which others are judged with it."""
    if np.count_nonzero(mask) == 1:
        return [Judgement(int(action), 0.0, 0.0) for action in actions]
    # With the observation in the seeds, the errors of a match's moves do not add up.
    seeds = derive_seeds(seed, Purpose.REVIEW, 2, zlib.crc32(observation.tobytes())).tolist()
    searcher = SearchAgent(lookahead, _CHOOSING_SAMPLES, seeds[0])
    best = int(searcher.act_batch([observation], [mask])[0])
    found, moves = {best: Judgement(best, 0.0, 0.0)}, np.setdiff1d(actions, best)
    if not len(moves):
        return [found[best]] * len(actions)

    # Other deals measure its lead: on those that chose it, luck would count as skill.
    generator, leads = np.random.default_rng(seeds[1]), np.empty((len(moves), 0))
    root = lookahead.rebuild(observation, np.r_[best, moves])
    for samples in _STAGES:
        values = lookahead.try_moves(root, np.r_[best, moves], samples, generator)
        leads = np.hstack([leads, values[0] - values[1:]])
        losses, errors = leads.mean(axis=1), leads.std(axis=1, ddof=1) / np.sqrt(leads.shape[1])
        for move, loss, error in zip(moves.tolist(), losses.tolist(), errors.tolist(), strict=True):
            is_worse = loss >= _LEAST_LOSS
            found[move] = Judgement(best if is_worse else move, loss if is_worse else 0.0, error)
        is_unsure = errors > np.maximum(_WANTED_ERROR, _WANTED_SHARE * losses)
        moves, leads = moves[is_unsure], leads[is_unsure]
        if not len(moves):
            break
    return [found[action] for action in actions]
