"""Thinking ahead: the champion plays on from a move, in games made up from one observation."""

import copy
import functools
from typing import Self

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._common.threads import one_blas_thread
from zwijn_agents._players.base import BatchAgent, Context
from zwijn_agents._players.critics import StoredCritic
from zwijn_agents._players.neural import NeuralAgent
from zwijn_agents._players.numpy_networks import NumpyScorer
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._weights import CHAMPION
from zwijn_agents.features._decisions import looks_unchanged, split_forced
from zwijn_env import BatchEnv, GameConfig, InputError, Snapshot, Step, layout
from zwijn_env._internal import MAX_PLAYERS, NUM_CARDS, NUM_VALUES, Array, sketch_position

_DEPTH = 2  # choices made after a move, before the critic evaluates the rest of the match
_DEALS_PER_SAMPLE = 5  # dealt uniformly, so that the plausible ones can be picked
# Players shed high pigs and farmers first, and keep the rest. In the order of `CARDS`.
_KEPT = np.array([1.25, 1.1, 1.1, 1.05, 1, 1.05, 1, 0.95, 0.75, 0.7, 0.55, 1.1, 1.05, 1.3])
_TURNS_TO_SHOW = 3  # a seat's turns before its hand has that look in full
# A pig on whose value the seat drew, by the strength of that memory in "drew_on".
_DREW_ON = np.array([1, 0.8, 0.8, 0.75, 0.7, 0.6, 0.5, 0.35, 0.22])


def log_plausibility(observation: Array, hands: Array) -> Array:
    """One number for each deal of `hands`, which holds counts by seat from the observer on."""
    turns = layout.read(observation, "turn")[0] / layout.read(observation, "seated").sum()
    weights = np.tile(np.log(_KEPT) * min(turns / _TURNS_TO_SHOW, 1), (MAX_PLAYERS, 1))
    drew_on = layout.read(observation, "drew_on").reshape(MAX_PLAYERS, NUM_VALUES)
    weights[:, :NUM_VALUES] += np.log(_DREW_ON[drew_on])
    with one_blas_thread():
        fits: Array = hands.reshape(len(hands), MAX_PLAYERS * NUM_CARDS) @ weights.ravel()
    return fits


@functools.cache
def _champion() -> tuple[NumpyScorer, StoredCritic]:
    checkpoint = read_checkpoint(CHAMPION)
    return NumpyScorer(checkpoint, CHAMPION), StoredCritic(checkpoint, CHAMPION)


class Lookahead:
    """It plays the house rules of `config`, which no observation shows. `name` is for messages."""

    def __init__(self, name: str, config: GameConfig | None) -> None:
        (policy, self._critic), self.name, self._config = _champion(), name, config
        self.player = NeuralAgent(policy, False, None, config)
        self.player._may_warn = False  # its users do

    def rebuild(self, observation: Array, moves: Array) -> BatchEnv:
        """A game that shows this observation, and in which the moves are legal."""
        try:
            config, position = sketch_position(observation, self._config)
        except InputError as error:
            raise InputError(f"{self.name} cannot rebuild this game: {error}") from None
        root = BatchEnv(1, seed=0, config=config)
        if not root.reset(positions=[position]).action_mask[0, moves].all():
            cause = f"the mask allows a move that the house rules known to {self.name} do not"
            raise InputError(f"{cause}; give the game's options as config")
        return root

    def try_moves(
        self, root: BatchEnv, moves: Array, samples: int, generator: np.random.Generator
    ) -> Array:
        """[moves, samples]: seat 0's chance of the match after each move, all in the same deals."""
        deals = _imagine(root, samples, generator)
        games = BatchEnv(len(moves) * samples, 0, copy=False, autoreset=False, config=root.config)
        games.restore(deals[np.tile(np.arange(samples), len(moves))])
        step = games.step(np.repeat(moves, samples))
        # `step` holds views, which follow the games. A game stops where its round ends.
        playing, choices_left = ~step.round_done, np.full(games.num_games, _DEPTH)
        while True:
            # Forced moves cost no network call, so they do not count towards the depth.
            actions, choosing = split_forced(step.observation, step.action_mask.view(bool))
            moving = playing & ((actions >= 0) | (choices_left > 0))
            if not moving.any():
                chances = self.win_chances(games, step, hide_deals=True)
                return chances[:, 0].reshape(len(moves), samples)
            if len(rows := choosing[moving[choosing]]):
                seen = step.observation[rows], step.action_mask[rows]
                actions[rows] = self.player.act_batch(*seen)
                choices_left[rows] -= 1
            playing &= ~games.step(actions, moving).round_done

    def win_chances(self, games: BatchEnv, step: Step, hide_deals: bool = False) -> Array:
        """[games, seats], by the critic, which sees every hand but not the draw pile's order.

        With `hide_deals`, a round that has just been dealt counts as if it had not been yet.
        """
        if (grunting := layout.read(step.observation, "grunt_due")[:, 0] > 0).any():
            grunts, _ = split_forced(step.observation, step.action_mask)
            saved = games.save()
            games = BatchEnv(len(grunts), 0, autoreset=False, config=games.config)
            games.restore(saved)
            step = games.step(grunts, grunting)  # the critic never met a grunt that is due
        return self._critic._values(games.state(), self._config or GameConfig(), hide_deals)


def _imagine(root: BatchEnv, samples: int, generator: np.random.Generator) -> Snapshot:
    count = samples * _DEALS_PER_SAMPLE
    deals = BatchEnv(count, seed=0, copy=False, config=root.config)
    deals.restore(root.save()[np.zeros(count, np.int64)])
    deals.redeal(0, generator.integers(2**63, size=count))
    fits = log_plausibility(root.observe(0)[0], deals.state()[:, layout.SLICES["hands"]])
    return deals.save()[np.argsort(-fits - generator.gumbel(size=count))[:samples]]


DEFAULT_SAMPLES = 360
MAX_SAMPLES = 20_000

_MOST_MOVES, _MOST_LIKELY = 12, 4
_LIKELY_ODDS = 0.003  # of a move against the policy's own choice
# The policy all but rules out some good moves, so the unlikely ones get a glance too. The critic
# has seldom seen what follows those, and overrates their lead by about this much.
_GLANCE_SAMPLES, _DOUBT = 10, 0.01
_CONFIDENCE = 0.84  # that a candidate beats the policy's own choice: one standard error, or more
_LEAST_GAIN = 0.003  # in the chance of the match; a candidate that cannot gain it is dropped
_FIRST_SAMPLES = 40


class SearchAgent(BatchAgent):
    """Tries the champion's likeliest moves in up to `samples` deals of the hidden cards."""

    def __init__(self, lookahead: Lookahead, samples: int, seed: int | None) -> None:
        super().__init__(seed)
        self._lookahead, self._samples = lookahead, samples

    def _told(self, context: Context) -> Self:
        told = copy.copy(self)
        told._lookahead = Lookahead(self._lookahead.name, context.config)
        return told

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        probs = self._lookahead.player.probabilities(observations, masks)
        actions: NDArray[np.int64] = probs.argmax(axis=1)
        if looks_unchanged(observations):  # or no game can be made of them
            for row in split_forced(observations, masks)[1]:
                legal = np.flatnonzero(masks[row])
                moves = legal[np.argsort(-probs[row, legal], kind="stable")][:_MOST_MOVES]
                root = self._lookahead.rebuild(observations[row], moves)
                actions[row] = self._search(root, moves, probs[row, moves])
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        return np.eye(masks.shape[1], dtype=np.float32)[self._choose(observations, masks)]

    def _search(self, root: BatchEnv, moves: Array, probs: Array) -> int:
        """The likely moves are candidates, and the unlikely one that looks best, if it leads."""
        likely = min(int(np.sum(probs >= _LIKELY_ODDS * probs[0])), _MOST_LIKELY)
        candidates, doubts = moves[:likely], np.zeros(likely)
        if likely < len(moves):
            tried, count = np.r_[moves[0], moves[likely:]], min(_GLANCE_SAMPLES, self._samples)
            means = self._lookahead.try_moves(root, tried, count, self._generator).mean(axis=1)
            if means.max() > means[0] + _DOUBT:
                candidates, doubts = np.r_[candidates, tried[means.argmax()]], np.r_[doubts, _DOUBT]
        return int(moves[0]) if len(candidates) == 1 else self._compare(root, candidates, doubts)

    def _compare(self, root: BatchEnv, candidates: Array, doubts: Array) -> int:
        """The first candidate, unless another is better beyond its doubt and the samples' noise."""
        from scipy.special import stdtrit  # slow to import, and only search needs it

        gains = np.empty((len(candidates), 0))
        while True:
            # Each stage triples the samples, and spends them on the candidates that still may win.
            count = min(max(2 * gains.shape[1], _FIRST_SAMPLES), self._samples - gains.shape[1])
            values = self._lookahead.try_moves(root, candidates, count, self._generator)
            gains = np.hstack([gains, values - values[0]])
            means = gains.mean(axis=1) - doubts
            errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
            margins = errors * stdtrit(gains.shape[1] - 1, _CONFIDENCE)
            hopeful = means + margins > _LEAST_GAIN
            hopeful[0] = True
            if gains.shape[1] == self._samples or hopeful.sum() == 1:
                return int(candidates[((means - margins) * hopeful).argmax()])
            candidates, gains, doubts = candidates[hopeful], gains[hopeful], doubts[hopeful]
