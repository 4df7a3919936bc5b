"""A recorded match, move by move: the chances, the cost of each move, and the luck."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from zwijn_agents._console import ProgressBar
from zwijn_agents._numbers import read_integer, read_seed
from zwijn_agents._players.lookahead import Lookahead
from zwijn_agents._records.record import Record, find_faults
from zwijn_agents._review import text
from zwijn_agents._review.judge import judge
from zwijn_agents._seeds import Purpose, derive_seeds
from zwijn_agents._text import seat_names
from zwijn_env import ENV_VERSION, BatchEnv, InputError, Snapshot, Step, View, layout
from zwijn_env._internal import Array, shown
from zwijn_env.notation import name_move

MAX_MOVES = 20_000

_SHUFFLES = 200  # of the draw pile, to learn what a move could expect from it
_KEY_MOVES = 5


@dataclass(frozen=True)
class ReviewedMove:
    """One move. Chances are shares, and a tuple has one for each seat."""

    number: int
    """From 1."""
    round: int
    """From 1."""
    seat: int
    action: int
    words: str
    win_chances: tuple[float, ...]
    """Before the move, by a judge who sees every hand."""
    best: int
    """The best move's action id. It is `action`, if no other came out better."""
    best_words: str
    loss: float
    """How much lower the mover's chance is than after the best move, going by what it knew."""
    error: float
    """The standard error of the loss."""
    is_mistake: bool
    """Whether the loss is at least 0.01, and three standard errors."""
    luck: tuple[float, ...]
    """What the cards that came after the move gave each seat, beyond what it could expect."""
    luck_from: str | None
    """"draw", "deal", or None if no card came."""


@dataclass(frozen=True)
class PlayerReview:
    """One seat's totals."""

    name: str
    loss: float
    """The sum over its moves."""
    mistakes: int
    luck: float
    """From all deals and draws, the other seats' too."""


@dataclass(frozen=True)
class Review:
    """What `review` found. `str` gives it as text."""

    record: Record
    players: tuple[PlayerReview, ...]
    moves: tuple[ReviewedMove, ...] = field(repr=False)
    first_deal_luck: tuple[float, ...]
    final_chances: tuple[float, ...]
    """After the last move: each seat's share of the win, unless the match was left."""

    @property
    def key_moves(self) -> tuple[ReviewedMove, ...]:
        """The costliest few mistakes, the worst first."""
        mistakes = (move for move in self.moves if move.is_mistake)
        return tuple(sorted(mistakes, key=lambda move: -move.loss)[:_KEY_MOVES])

    def position(self, number: int) -> dict[str, Any]:
        """The position before that move, from 1, for `hint`."""
        return position_before(self.record, number)

    def to_dict(self) -> dict[str, Any]:
        """The review as plain JSON data."""
        return {
            "env_version": ENV_VERSION,
            "game_options": self.record.config.to_dict(),
            "over": self.record.over,
            "scores": list(self.record.scores),
            "players": [asdict(player) for player in self.players],
            "first_deal_luck": list(self.first_deal_luck),
            "moves": [
                {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(move).items()}
                for move in self.moves
            ],
            "final_chances": list(self.final_chances),
            "key_moves": [move.number for move in self.key_moves],
        }

    def __str__(self) -> str:
        return f"{text.tell_moves(self)}\n\n{text.tell_summary(self)}"


def review(record: Record, seed: int = 0, *, progress: bool = False) -> Review:
    """Judge every move of a match, by any players. `seed` fixes the judge's made-up deals."""
    reviewer = Reviewer(record, seed)
    with ProgressBar("reviewing", len(record.actions) or 1, progress) as bar:
        for _ in reviewer.judge_moves():
            bar.add(1)
    return reviewer.result()


def check_reviewable(record: Record) -> None:
    if not isinstance(record, Record):
        raise InputError(f"review takes one Record, as read_records gives, not {shown(record)}")
    if len(record.actions) > MAX_MOVES:
        raise InputError(
            f"the match has {len(record.actions):,} moves; a review takes {MAX_MOVES:,}"
        )
    if fault := find_faults([record])[0]:
        raise InputError(f"the record does not replay: {fault}")


def position_before(record: Record, number: int) -> dict[str, Any]:
    if not record.actions:
        raise InputError("the match has no moves")
    number = read_integer("the move's number", number, 1, len(record.actions))
    game = BatchEnv(1, record.seed, autoreset=False, config=record.config)
    game.reset()
    for action in record.actions[: number - 1]:
        game.step([action])
    return game.get_position(0)


def _plain(numbers: Array) -> tuple[float, ...]:
    return tuple(numbers.tolist())


class Reviewer:
    """Goes through one match. Whoever runs `judge_moves` can show its progress, or give up."""

    def __init__(self, record: Record, seed: int) -> None:
        check_reviewable(record)
        self._record, self._seed, config = record, read_seed(seed), record.config
        self._lookahead = Lookahead("the review's judge", config)
        self._names = seat_names(record.players)
        self._game = BatchEnv(1, record.seed, autoreset=False, config=config)
        self._copies = BatchEnv(_SHUFFLES, 0, copy=False, autoreset=False, config=config)
        self._step = self._game.reset()
        self._chances = self._lookahead.win_chances(self._game, self._step)[0]
        self._first_deal_luck = self._chances - 1 / config.num_players
        self._moves: list[ReviewedMove] = []

    def judge_moves(self) -> Iterator[int]:
        """Yield how many are done, after each."""
        for number, action in enumerate(self._record.actions, start=1):
            self._moves.append(self._play(number, int(action)))
            yield number

    def result(self) -> Review:
        luck = np.sum([self._first_deal_luck, *(move.luck for move in self._moves)], axis=0)
        players = []
        for seat, name in enumerate(self._record.players):
            own = [move for move in self._moves if move.seat == seat]
            loss, mistakes = sum(move.loss for move in own), sum(move.is_mistake for move in own)
            players.append(PlayerReview(name, loss, mistakes, float(luck[seat])))
        chances = _plain(self._first_deal_luck), _plain(self._chances)
        return Review(self._record, tuple(players), tuple(self._moves), *chances)

    def _play(self, number: int, action: int) -> ReviewedMove:
        before, table, seat = self._step, self._game.save(), int(self._step.player[0])
        seen = before.observation[0], before.action_mask[0]
        judged = judge(self._lookahead, *seen, action, self._seed)
        self._step = self._game.step([action])
        chances, after = self._chances, self._lookahead.win_chances(self._game, self._step)[0]
        self._chances, source = after, self._source_of_luck(before)
        luck = after - self._expected(table, action, number) if source else 0 * after
        view, names = View.of(*seen), self._names[seat:] + self._names[:seat]
        return ReviewedMove(
            number=number,
            round=view.round + 1,
            seat=seat,
            action=action,
            words=name_move(action, view, names),
            win_chances=_plain(chances),
            best_words=name_move(judged.best, view, names),
            is_mistake=judged.is_mistake,
            luck=_plain(luck),
            luck_from=source,
            **judged._asdict(),
        )

    def _source_of_luck(self, before: Step) -> str | None:
        if self._step.round_done[0] and not self._step.done[0]:
            return "deal"
        now = self._game.observe(before.player)
        held = [layout.read(seen, "hand_sizes")[0, 0] for seen in (before.observation, now)]
        return "draw" if held[1] > held[0] else None

    def _expected(self, table: Snapshot, action: int, number: int) -> Array:
        """The chances after a move, as the mean over the cards that could have come."""
        self._copies.restore(table[np.zeros(_SHUFFLES, np.int64)])
        self._copies.reshuffle(derive_seeds(self._seed, Purpose.RESAMPLING, _SHUFFLES, number))
        step = self._copies.step(np.full(_SHUFFLES, action))
        expected: Array = self._lookahead.win_chances(self._copies, step).mean(axis=0)
        return expected
