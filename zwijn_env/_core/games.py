"""Game records with the arrays that describe them: what every adapter is built on."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zwijn_env._cards import NUM_CARDS
from zwijn_env._compile import check_compiler
from zwijn_env._config import GameConfig
from zwijn_env._core import kernels
from zwijn_env._core.layout import OBSERVATION_SIZE, STATE_SIZE
from zwijn_env._core.moves import NUM_ACTIONS
from zwijn_env._core.state import GAME, Array


class Step(NamedTuple):
    """A batch after a call. Rewards and scores are by seat number, not relative to anybody."""

    observation: NDArray[np.float32]
    """[games, size], of the seat to move."""
    action_mask: NDArray[np.int8]
    """[games, 276], of the seat to move."""
    player: NDArray[np.int64]
    """[games], the seat to move."""
    rewards: NDArray[Any]
    """[games, seats], earned by this call's move."""
    scores: NDArray[np.int64]
    """[games, seats]; where `done`, those of the match that ended."""
    round_done: NDArray[np.bool_]
    """[games], whether this call's move ended a round."""
    done: NDArray[np.bool_]
    """[games], whether the match ended."""


class RoundResults(NamedTuple):
    """The rounds that a step ended. Each is [games, seats], and zero where no round ended."""

    penalties: NDArray[np.int64]
    """What the round added to each score."""
    points_rewards: NDArray[np.float64]
    """What `reward="points"` pays for it, whichever reward the batch has."""
    dung_heaps: NDArray[np.int64]
    """How many each seat held at the end."""


def new_records(count: int, config: GameConfig) -> Array:
    """Records that hold the options, and no match yet."""
    records = np.zeros(count, GAME)
    records["num_players"] = config.num_players
    records["rounds"] = config.rounds
    records["max_turns"] = config.max_turns
    records["manual_grunt"] = config.grunt == "manual"
    records["points_reward"] = config.reward == "points"
    records["deck"] = config.card_counts
    records["hand_size"] = config.hand_size
    records["lucky_alone_is_any"] = config.lucky_alone == "any"
    records["farmer_passes"] = config.farmer_passes
    records["boar_pig_is_any"] = config.boar_pig == "any"
    records["three_dung_score"] = config.three_dung_score
    return records


def following_seeds(seeds: Array) -> Array:
    """The seeds of the matches that follow these."""
    following = np.array(seeds, np.uint64)
    kernels.next_seeds(following)
    return following


def fresh_seed() -> int:
    return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])


class OwnsArrays:
    """Unpickled arrays may be read-only, or lie in another's memory. This takes copies."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if isinstance(value, Step):
                value = Step._make(array.copy() for array in value)
            self.__dict__[name] = value.copy() if isinstance(value, np.ndarray) else value


class Games(OwnsArrays):
    """Some games, and outputs that always describe them. It trusts its caller's arguments."""

    def __init__(self, count: int, config: GameConfig) -> None:
        check_compiler()
        self.records = new_records(count, config)
        self.everyone = np.ones(count, bool)
        self.out = Step(
            observation=np.zeros((count, OBSERVATION_SIZE), np.float32),
            action_mask=np.zeros((count, NUM_ACTIONS), np.int8),
            player=np.zeros(count, np.int64),
            rewards=np.zeros((count, config.num_players), np.float64),
            scores=np.zeros((count, config.num_players), np.int64),
            round_done=np.zeros(count, bool),
            done=np.zeros(count, bool),
        )

    def start(self, seeds: Array, chosen: Array) -> None:
        kernels.start(self.records, seeds, chosen)
        self.refresh(chosen)

    def refresh(self, changed: Array) -> None:
        """Describe records that were changed by something else than a move."""
        no_actions, nobody = np.zeros_like(self.out.player), ~self.everyone
        kernels.advance(self.records, no_actions, nobody, changed, False, *self.out)

    def play(self, actions: Array, moving: Array, autoreset: bool) -> None:
        kernels.advance(self.records, actions, moving, moving, autoreset, *self.out)

    def job(
        self, part: slice, actions: Array, moving: Array, autoreset: bool
    ) -> Callable[[], None]:
        """`play` for a part of the games, ready, so that a thread needs the GIL briefly."""
        outputs, moving = [array[part] for array in self.out], moving[part]
        given = self.records[part], actions[part], moving, moving, autoreset
        return functools.partial(kernels.advance, *given, *outputs)

    def redeal(self, seats: Array, seeds: Array) -> None:
        kernels.redeal(self.records, seats, seeds, np.empty(NUM_CARDS, np.int64))
        self.refresh(self.everyone)

    def observe(self, seats: Array) -> NDArray[np.float32]:
        observations = np.empty_like(self.out.observation)
        kernels.observe(self.records, seats, observations)
        return observations

    def round_results(self) -> RoundResults:
        out = self.out
        results = RoundResults(*map(np.zeros_like, (out.scores, out.rewards, out.scores)))
        kernels.round_results(self.records, out.round_done, *results)
        return results

    def state(self) -> NDArray[np.float32]:
        states = np.empty((len(self.records), STATE_SIZE), np.float32)
        states[:, :OBSERVATION_SIZE] = self.out.observation
        kernels.add_hidden(self.records, states)
        return states
