"""Paired advantages: each move is compared with an alternative, played in a copy of the game.

Both meet the same hidden cards, so their difference is less noisy than either. The policy gradient
is half the sum, over any two moves with probabilities p and q, of p * q * (the difference of their
values) * (the difference of their log-probabilities' gradients). One such term, weighed as below,
estimates that sum without bias, and gives it exactly where there are just two moves.
"""

from typing import NamedTuple

import numpy as np

from zwijn_agents.features._facts import LegalMoves
from zwijn_agents.training._games import Step
from zwijn_agents.training._ppo import PPO, Choice, Rollout
from zwijn_env._internal import Array

_LEAST_REST = 1e-9  # of 1 - p, for a move whose probability has rounded to 1


class Alternatives(NamedTuple):
    """One for each of a step's decisions, and what came of it."""

    moves: Array
    weights: Array
    rewards: Array
    episode_done: Array
    values: Array


class PairedPPO(PPO, findable=False):
    _alternatives: list[Alternatives]

    def collect(self) -> Rollout:
        self._alternatives = []
        return super().collect()

    def _play(self, choice: Choice) -> Step:
        """First the alternatives in the copies, with up to `lookahead` moves of the same round."""
        rows, legal, generator = choice.decisions.rows, choice.decisions.legal, self.generator
        log_probs = choice.move_log_probs.cpu().numpy()
        moves, weights = draw_alternatives(legal, log_probs, choice.chosen, generator)
        copies = self.setup.games.copies()
        actions = np.full(len(copies), -1)
        actions[rows] = legal.actions[moves]
        playing = actions >= 0
        rewards, done, round_done = self._outcome(copies.step(actions, playing))

        steps_left = self.settings.rollout_steps - 1 - len(self._alternatives)
        for _ in range(min(self.settings.lookahead, steps_left)):
            playing &= ~round_done
            step = copies.step(self._choose(copies, playing).actions, playing)
            earned, ended, round_done = self._outcome(step)
            rewards, done = rewards + earned, done | ended
        values = self._estimate(copies, rows).values
        self._alternatives.append(Alternatives(moves, weights, rewards[rows], done[rows], values))
        return super()._play(choice)

    def advantages(self, rollout: Rollout, gae: Array) -> list[tuple[Array, Array]]:
        """The chosen move gets its weighted lead over the alternative, and that the opposite."""
        values = np.stack([estimate.values for estimate in rollout.estimates])
        played, pairs = looked_ahead(rollout, values, self.settings.lookahead), []
        for t, (choice, other) in enumerate(zip(rollout.choices, self._alternatives, strict=True)):
            rows, movers = choice.decisions.rows, rollout.estimates[t].seats[:, 0]
            instead = other.rewards + other.values * ~other.episode_done[:, None]
            leads = other.weights * (played[t, rows] - instead)[np.arange(len(rows)), movers[rows]]
            pairs.append((np.stack([choice.chosen, other.moves]), np.stack([leads, -leads])))
        return pairs


def draw_alternatives(
    legal: LegalMoves, log_probs: Array, chosen: Array, generator: np.random.Generator
) -> tuple[Array, Array]:
    """For each chosen move, one of the others by its probability among them, and their weight."""
    others = log_probs.copy()
    others[chosen] = -np.inf
    moves = legal.sample(others, generator)
    first, second = (np.maximum(-np.expm1(log_probs[m]), _LEAST_REST) for m in (chosen, moves))
    # This is p * q over the probability of drawing these two in either order.
    return moves, first * second / (first + second)


def looked_ahead(rollout: Rollout, values: Array, lookahead: int) -> Array:
    """[steps, games, seats]: what came of each move that was played, `lookahead` moves later.

    Like an alternative, it is judged sooner where the rollout or the round ends, since the next
    deal would only add noise. `values` has the states before each step, and after the last.
    """
    rewards, round_done = rollout.rewards, rollout.round_done[..., None]
    found: Array = rewards + values[1:] * ~rollout.episode_done[..., None]
    for _ in range(lookahead):
        found[:-1] = np.where(round_done[:-1], found[:-1], rewards[:-1] + found[1:])
    return found
