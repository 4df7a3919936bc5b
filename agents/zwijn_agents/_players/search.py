"""A policy that thinks ahead, in games that it makes up from its observation."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from zwijn_agents._odds import win_progress
from zwijn_agents._players.base import BatchAgent
from zwijn_agents._players.beliefs import log_plausibility
from zwijn_agents._players.neural import Network, NeuralAgent
from zwijn_agents._players.numpy_networks import NumpyCritic
from zwijn_agents.features._critic import describe_states
from zwijn_agents.features._decisions import looks_unchanged, split_forced
from zwijn_env import BatchEnv, GameConfig, InputError, Snapshot, layout
from zwijn_env._internal import Array, sketch_position

DEFAULT_SAMPLES = 800
MAX_SAMPLES = 20_000

_CANDIDATES = 4
_LEAST_ODDS = 0.003  # of a candidate against the policy's own choice
_DEPTH = 2  # choices made after a candidate, before the critic evaluates the rest of the round
_CONFIDENCE = 0.84  # that a candidate beats the policy's own choice: one standard error, or more
_LEAST_GAIN = 0.003  # in reward; a candidate that cannot gain this much gets no more samples
_FIRST_SAMPLES = 40
_DEALS_PER_SAMPLE = 5  # dealt uniformly, so that the plausible ones can be picked


class SearchAgent(BatchAgent):
    """Tries the policy's likeliest moves in up to `samples` deals of the hidden cards.

    It plays them out under the house rules of `config`, which no observation shows.
    """

    def __init__(
        self,
        policy: Network,
        critic: NumpyCritic,
        samples: int,
        seed: int | None,
        config: GameConfig | None,
    ) -> None:
        super().__init__(seed)
        self._player, self._critic = NeuralAgent(policy), critic
        self._player._may_warn = False  # this agent does
        self._samples, self._config = samples, config

    def _choose(self, observations: Array, masks: Array) -> NDArray[np.int64]:
        probs = self._player.probabilities(observations, masks)
        ranked = np.argsort(-probs, axis=1, kind="stable")[:, :_CANDIDATES]
        odds = np.take_along_axis(probs, ranked, axis=1)
        candidates = odds >= _LEAST_ODDS * odds[:, :1]
        actions = ranked[:, 0].astype(np.int64)
        if looks_unchanged(observations):  # or no game can be made of them
            for row in np.flatnonzero(candidates[:, 1]):
                actions[row] = self._search(observations[row], ranked[row, candidates[row]])
        return actions

    def _weigh(self, observations: Array, masks: Array) -> NDArray[np.float32]:
        return np.eye(masks.shape[1], dtype=np.float32)[self._choose(observations, masks)]

    def _search(self, observation: Array, candidates: Array) -> int:
        """The first candidate, unless another is better beyond the noise of the samples."""
        root = self._rebuild(observation, candidates)
        gains = np.empty((len(candidates), 0))
        while True:
            # Each stage triples the samples, and spends them on the candidates that still may win.
            count = min(max(2 * gains.shape[1], _FIRST_SAMPLES), self._samples - gains.shape[1])
            values = self._play_out(
                root.config, self._imagine(observation, root, count), candidates
            )
            gains = np.hstack([gains, values - values[0]])  # every candidate met the same deals
            means = gains.mean(axis=1)
            errors = gains.std(axis=1, ddof=1) / np.sqrt(gains.shape[1])
            margins = errors * stdtrit(gains.shape[1] - 1, _CONFIDENCE)
            hopeful = means + margins > _LEAST_GAIN
            hopeful[0] = True
            if gains.shape[1] == self._samples or hopeful.sum() == 1:
                return int(candidates[((means - margins) * hopeful).argmax()])
            candidates, gains = candidates[hopeful], gains[hopeful]

    def _rebuild(self, observation: Array, candidates: Array) -> BatchEnv:
        """A game that shows this observation, and in which the candidates are legal."""
        advice = "load it with the game's options, as load_agent('search', config=...)"
        try:
            config, position = sketch_position(observation, self._config)
        except InputError as error:
            raise InputError(f"search cannot rebuild this game; {advice}. {error}") from None
        root = BatchEnv(1, seed=0, config=config)
        if not root.reset(positions=[position]).action_mask[0, candidates].all():
            raise InputError(
                f"the mask allows a move that the house rules known to search do not; {advice}"
            )
        return root

    def _imagine(self, observation: Array, root: BatchEnv, samples: int) -> Snapshot:
        count = samples * _DEALS_PER_SAMPLE
        deals = BatchEnv(count, seed=0, copy=False, config=root.config)
        deals.restore(root.save()[np.zeros(count, np.int64)])
        deals.redeal(0, self._generator.integers(2**63, size=count))
        fits = log_plausibility(observation, deals.state()[:, layout.SLICES["hands"]])
        picked = np.argsort(-fits - self._generator.gumbel(size=count))[:samples]
        return deals.save()[picked]

    def _play_out(self, config: GameConfig, deals: Snapshot, candidates: Array) -> Array:
        """[candidates, deals]: the round's value to seat 0 after each candidate."""
        games = BatchEnv(
            len(candidates) * len(deals), 0, copy=False, autoreset=False, config=config
        )
        step = games.restore(deals[np.tile(np.arange(len(deals)), len(candidates))])
        before, rounds_left = step.scores.copy(), layout.read(step.observation, "rounds_left")[:, 0]
        # `step` holds views, which follow the games. A game stops where its round ends.
        actions = np.repeat(candidates, len(deals))
        playing = ~games.step(actions).round_done
        choices_left = np.full(len(actions), _DEPTH)
        while True:
            # Forced moves cost no network call, so they do not count towards the depth.
            actions, choosing = split_forced(step.observation, step.action_mask.view(bool))
            moving = playing & ((actions >= 0) | (choices_left > 0))
            if not moving.any():
                break
            if len(rows := choosing[moving[choosing]]):
                actions[rows] = self._player.act_batch(
                    step.observation[rows], step.action_mask[rows]
                )
                choices_left[rows] -= 1
            playing &= ~games.step(actions, moving).round_done

        values = win_progress(before, step.scores, rounds_left)[:, 0]
        rows = np.flatnonzero(playing)
        from_mover = self._critic.values(describe_states(games.state(), rows, self._critic.seats))
        values[rows] = from_mover[np.arange(len(rows)), -step.player[rows] % config.num_players]
        return values.reshape(len(candidates), len(deals))
