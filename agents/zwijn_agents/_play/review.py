"""What each move of a match cost, and what was luck: judging a whole match, and the text."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Any, NamedTuple

import numpy as np

from zwijn_agents._common.numbers import read_integer, read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seeds
from zwijn_agents._common.text import format_columns, seat_names
from zwijn_agents._play.judge import Judgement, judge
from zwijn_agents._players.search import Lookahead
from zwijn_agents._storage.records import Record, Replay, find_faults
from zwijn_env import (
    ENV_VERSION,
    BatchEnv,
    GameConfig,
    InputError,
    Snapshot,
    View,
    layout,
)
from zwijn_env._internal import (
    Array,
    format_house_rules,
    shown,
)
from zwijn_env.notation import name_move

MAX_MOVES = 20_000

_SHUFFLES = 200  # of the draw pile, to learn what a move could expect from it
_KEY_MOVES, _LUCKY_MOVES = 5, 3  # that a summary lists
_NOTABLE_LUCK = 0.03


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
        return f"{_format_moves(self)}\n\n{format_summary(self)}"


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
    replay = Replay([record])
    next(islice(replay, number - 1, None))
    return replay.batch.get_position(0)


def _plain(numbers: Array) -> tuple[float, ...]:
    return tuple(numbers.tolist())


class _Moment(NamedTuple):
    """A match between two moves."""

    table: Snapshot
    seat: int
    observation: Array
    mask: Array
    hand_sizes: Array
    is_new_deal: bool
    chances: Array


_JUDGE = "the review's judge"


def _judge_one(config: GameConfig, seed: int, before: _Moment, action: int) -> Judgement:
    return judge(Lookahead(_JUDGE, config), before.observation, before.mask, [action], seed)[0]


class Reviewer:
    """Goes through one match. Whoever runs `judge_moves` can show its progress, or give up."""

    def __init__(self, record: Record, seed: int) -> None:
        check_reviewable(record)
        self._record, self._seed, config = record, read_seed(seed), record.config
        self._lookahead = Lookahead(_JUDGE, config)
        self._names = seat_names(record.players)
        self._copies = BatchEnv(_SHUFFLES, 0, copy=False, autoreset=False, config=config)
        self._moments: list[_Moment] = []
        self._moves: list[ReviewedMove] = []

    def judge_moves(self, judges: Executor | None = None) -> Iterator[int]:
        """Yield how many are done, after each. `judges` share the work, and change no result."""
        moments = self._moments = list(self._replay())
        judge_one = partial(_judge_one, self._record.config, self._seed)
        judgements = (judges.map if judges else map)(judge_one, moments, self._record.actions)
        for number, judged in enumerate(judgements, start=1):
            self._moves.append(self._review(number, moments[number - 1], moments[number], judged))
            yield number

    def result(self) -> Review:
        first_deal_luck = _plain(self._moments[0].chances - 1 / len(self._names))
        luck = np.sum([first_deal_luck, *(move.luck for move in self._moves)], axis=0)
        players = []
        for seat, name in enumerate(self._record.players):
            own = [move for move in self._moves if move.seat == seat]
            loss, mistakes = sum(move.loss for move in own), sum(move.is_mistake for move in own)
            players.append(PlayerReview(name, loss, mistakes, float(luck[seat])))
        chances = first_deal_luck, _plain(self._moments[-1].chances)
        return Review(self._record, tuple(players), tuple(self._moves), *chances)

    def _replay(self) -> Iterator[_Moment]:
        replay = Replay([self._record])
        for step, _ in replay:
            yield _Moment(
                table=replay.batch.save(),
                seat=int(step.player[0]),
                observation=step.observation[0].copy(),
                mask=step.action_mask[0].copy(),
                hand_sizes=layout.read(replay.batch.observe(0)[0], "hand_sizes"),
                is_new_deal=step.round_done[0] and not step.done[0],
                chances=self._lookahead.win_chances(replay.batch, step)[0],
            )

    def _review(
        self, number: int, before: _Moment, after: _Moment, judged: Judgement
    ) -> ReviewedMove:
        seat, action = before.seat, int(self._record.actions[number - 1])
        has_drawn = after.hand_sizes[seat] > before.hand_sizes[seat]
        source = "deal" if after.is_new_deal else "draw" if has_drawn else None
        expected = self._expected(before.table, action, number) if source else after.chances
        view = View.of(before.observation, before.mask)
        names = self._names[seat:] + self._names[:seat]
        return ReviewedMove(
            number=number,
            round=view.round + 1,
            seat=seat,
            action=action,
            words=name_move(action, view, names),
            win_chances=_plain(before.chances),
            best_words=name_move(judged.best, view, names),
            is_mistake=judged.is_mistake,
            luck=_plain(after.chances - expected),
            luck_from=source,
            **judged._asdict(),
        )

    def _expected(self, table: Snapshot, action: int, number: int) -> Array:
        """The chances after a move, as the mean over the cards that could have come."""
        self._copies.restore(table[np.zeros(_SHUFFLES, np.int64)])
        self._copies.reshuffle(derive_seeds(self._seed, Purpose.RESAMPLING, _SHUFFLES, number))
        step = self._copies.step(np.full(_SHUFFLES, action))
        expected: Array = self._lookahead.win_chances(self._copies, step).mean(axis=0)
        return expected


def _points(share: float) -> str:
    """A change of a chance, in percentage points."""
    return f"{round(100 * share, 1) + 0.0:+.1f}"  # the sum turns -0.0 into 0.0


def _format_deal(luck: Sequence[float], names: Sequence[str]) -> str:
    return ", ".join(f"{name} {_points(own)}" for name, own in zip(names, luck, strict=True))


def _format_draw(move: ReviewedMove) -> str:
    own = move.luck[move.seat]
    return f"{'lucky' if own > 0 else 'unlucky'} draw, {_points(own)}"


def _remark(move: ReviewedMove) -> str:
    remarks = []
    if move.best != move.action:
        remarks.append(f"{'MISTAKE. Better' if move.is_mistake else 'perhaps'}: {move.best_words}")
    if move.luck_from == "draw" and abs(move.luck[move.seat]) >= _NOTABLE_LUCK:
        remarks.append(_format_draw(move))
    return "; ".join(remarks)


def _format_moves(review: Review) -> str:
    names, luck = seat_names(review.record.players), review.first_deal_luck
    parts = [
        "Under each name is that player's chance of the match before the move, in per cent, by a\n"
        "judge who sees every hand. The loss is what the move cost in percentage points, going by\n"
        "what its player could see. `perhaps` marks a loss that is small, or may be noise. Luck\n"
        "is what the cards gave or took, also in percentage points.",
        format_house_rules(review.record.config),
    ]
    for number, group in groupby(review.moves, key=lambda move: move.round):
        moves = list(group)
        rows = [
            [
                f"{move.number:>4}  {names[move.seat]}: {move.words}",
                *(f"{100 * chance:.0f}" for chance in move.win_chances),
                f"{100 * move.loss:.1f}" if move.best != move.action else "",
            ]
            for move in moves
        ]
        header, *lines = format_columns(["move", *names, "loss"], rows).splitlines()
        told = (
            f"{line:<{len(header)}}   {_remark(m)}" for line, m in zip(lines, moves, strict=True)
        )
        title = f"Round {number}. The luck of the deal: {_format_deal(luck, names)}"
        parts.append("\n".join([title, header, *map(str.rstrip, told)]))
        luck = moves[-1].luck
    return "\n\n".join(filter(None, parts))


def _greatest_luck(review: Review, names: Sequence[str]) -> list[str]:
    deals = [review.first_deal_luck, *(m.luck for m in review.moves if m.luck_from == "deal")]
    strokes = [
        (max(map(abs, luck)), f"  the deal of round {number}: {_format_deal(luck, names)}")
        for number, luck in enumerate(deals, start=1)
    ] + [
        (abs(m.luck[m.seat]), f"  move {m.number}, {names[m.seat]}: {_format_draw(m)}")
        for m in review.moves
        if m.luck_from == "draw"
    ]
    return [told for size, told in sorted(strokes)[::-1][:_LUCKY_MOVES] if size >= _NOTABLE_LUCK]


def format_summary(review: Review) -> str:
    record, names = review.record, seat_names(review.record.players)
    totals = zip(names, record.scores, review.final_chances, review.players, strict=True)
    rows = [
        [
            name,
            str(score),
            f"{end:.0%}",
            f"{100 * own.loss:.1f}",
            str(own.mistakes),
            _points(own.luck),
        ]
        for name, score, end, own in totals
    ]
    outcome = "won" if record.over else "chance"
    mistakes = [
        f"  move {m.number}, {names[m.seat]}: {m.words} cost {100 * m.loss:.1f} "
        f"± {100 * m.error:.1f} points. Better: {m.best_words}"
        for m in review.key_moves
    ]
    verdict = "The mistakes that mattered most:" if mistakes else "No move was a clear mistake."
    strokes = _greatest_luck(review, names)
    parts = [
        "" if record.over else "The match was left before its end.",
        format_columns(["player", "score", outcome, "total loss", "mistakes", "luck"], rows),
        "\n".join([verdict, *mistakes]),
        "\n".join(["The greatest luck:", *strokes]) if strokes else "",
    ]
    return "\n\n".join(filter(None, parts))
