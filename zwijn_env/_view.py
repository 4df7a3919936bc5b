"""An observation as a person would read it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from zwijn_env import layout
from zwijn_env._cards import CARDS, NUM_VALUES, Card, cards_from_counts
from zwijn_env._checks import InputError, shown
from zwijn_env._config import MAX_PLAYERS
from zwijn_env._core.moves import NUM_ACTIONS, Kind, Move, decode

_OBSERVED = [name for name, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE]


@dataclass(frozen=True)
class LatestMove:
    """A seat's latest turn."""

    move: Move
    top_before: int
    top_after: int
    drew: int
    """Cards drawn, those for a wrong grunt included."""
    grunts: int | None
    """How often the seat then grunted; None unless that was a decision."""
    this_round: bool


@dataclass(frozen=True)
class View:
    """What one seat knows. Tuples by seat start with that seat, and go on in the order of play."""

    hand: tuple[Card, ...]
    top: int
    top_is_lucky: bool
    pending: Literal["farmer", "boar"] | None
    boar_cards: int
    grunt_due: bool
    to_move: int | None
    """How many seats further on the seat to move is; None after the match."""
    hand_sizes: tuple[int, ...]
    scores: tuple[int, ...]
    round: int
    rounds: int
    draw_pile: int
    discard_pile: int
    specials_pile: int
    latest_moves: tuple[LatestMove | None, ...]
    known_dung: tuple[int, ...]
    drew_on: tuple[tuple[int, ...], ...]
    """For each seat, the tops on which it drew in this round."""
    unseen: Mapping[Card, int]
    """The copies of each card that may be in the draw pile or in another hand."""
    legal_moves: tuple[Move, ...]

    @property
    def opponent_hand_sizes(self) -> tuple[int, ...]:
        """The next player's first."""
        return self.hand_sizes[1:]

    @classmethod
    def of(cls, observation: Any, action_mask: Any = None) -> Self:
        """Read PettingZoo's dict, or a plain vector and its mask."""
        if isinstance(observation, Mapping):
            observation, action_mask = observation["observation"], observation["action_mask"]
        if np.shape(observation) != (layout.OBSERVATION_SIZE,):
            raise InputError(
                f"an observation has the shape ({layout.OBSERVATION_SIZE},), "
                f"not {np.shape(observation)}"
            )
        if action_mask is not None and np.shape(action_mask) != (NUM_ACTIONS,):
            raise InputError(f"a mask has the shape ({NUM_ACTIONS},), not {np.shape(action_mask)}")
        facts = {name: layout.read(observation, name).tolist() for name in _OBSERVED}
        if 1 not in facts["top"]:
            raise InputError("that is no observation of this game: it shows no top")
        seats = sum(facts["seated"])
        sizes = tuple(facts["hand_sizes"][:seats])
        legal = [] if action_mask is None else map(decode, np.flatnonzero(action_mask).tolist())
        moves = np.reshape(facts["latest_moves"], (MAX_PLAYERS, -1))[:seats]
        drew_on = np.reshape(facts["drew_on"], (MAX_PLAYERS, NUM_VALUES))[:seats]
        draw_pile, discard_pile, specials_pile = facts["pile_sizes"]
        boar_cards = facts["boar_cards"][0]
        return cls(
            hand=tuple(cards_from_counts(facts["hand"])),
            top=facts["top"].index(1) + 1,
            top_is_lucky=bool(facts["top_is_lucky"][0]),
            pending="boar" if boar_cards else "farmer" if facts["farmer_pending"][0] else None,
            boar_cards=boar_cards,
            grunt_due=bool(facts["grunt_due"][0]),
            to_move=None if facts["over"][0] else facts["to_move"].index(1),
            hand_sizes=sizes,
            scores=tuple(facts["scores"][:seats]),
            round=facts["round"][0],
            rounds=facts["round"][0] + facts["rounds_left"][0] + 1,
            draw_pile=draw_pile,
            discard_pile=discard_pile,
            specials_pile=specials_pile,
            latest_moves=tuple(_read_latest_move(row.tolist()) for row in moves),
            known_dung=tuple(facts["known_dung"][:seats]),
            drew_on=tuple(tuple((np.flatnonzero(row) + 1).tolist()) for row in drew_on),
            unseen=dict(zip(CARDS, facts["unseen"], strict=True)),
            legal_moves=tuple(replace(m, value=sizes[m.target]) if m.target else m for m in legal),
        )


def view_with_mask(observation: object) -> View:
    """For what needs the legal moves, which a plain vector does not hold."""
    if isinstance(observation, View):
        return observation
    if not isinstance(observation, Mapping) or {"observation", "action_mask"} - set(observation):
        raise InputError(
            "an observation must be a dict, as {'observation': vector, 'action_mask': mask}, "
            f"not {shown(observation)}"
        )
    return View.of(observation)


def check_names(names: object, view: View) -> None:
    seats = len(view.hand_sizes)
    if (
        isinstance(names, str)
        or not isinstance(names, Sequence)
        or len(names) not in (0, seats)
        or not all(isinstance(name, str) and name.strip() for name in names)
    ):
        raise InputError(
            f"names must be a list of {seats} names, the observer's first, not {shown(names)}"
        )


def _read_latest_move(numbers: list[int]) -> LatestMove | None:
    facts = {name: numbers[part.start] for name, part in layout.MOVE_SLICES.items()}
    if facts["action"] == 0:
        return None
    move = decode(facts["action"] - 1)
    return LatestMove(
        move=replace(move, value=facts["top_after"]) if move.kind == Kind.DUNG else move,
        top_before=facts["top_before"],
        top_after=facts["top_after"],
        drew=facts["drew"],
        grunts=facts["grunt"] - 1 if facts["grunt"] else None,
        this_round=bool(facts["this_round"]),
    )
