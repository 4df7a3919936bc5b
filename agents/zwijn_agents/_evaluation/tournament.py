"""All against all: the pairings, each agent's rating and style, and their text, CSV and picture."""

import itertools
import json
import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.text import (
    as_cell_text,
    format_columns,
    format_csv,
    percent_with_interval,
)
from zwijn_agents._evaluation.arena import play_all
from zwijn_agents._evaluation.evaluate import (
    check_agent_list,
    deal_seeds,
    format_game,
    format_partial,
    make_runners,
    marks,
    play_table,
)
from zwijn_agents._evaluation.statistics import fit_ratings, rate_interval, rating_intervals
from zwijn_agents._players.game import choose_game
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._players.runner import Runner
from zwijn_agents._storage.figures import figure_output, save_figure, short_label
from zwijn_agents._storage.files import Output, PathLike
from zwijn_agents.features._facts import DRAWS, GRUNTS, KIND
from zwijn_env import ENV_VERSION, BatchEnv, GameConfig, InputError, Step
from zwijn_env._internal import MAX_DUNG, Array, check_memory
from zwijn_env.actions import Kind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_AGENTS = 64
CSV, HEAT_MAP = "a tournament's CSV", "a tournament's heat map"  # the kinds of its `Output`


@dataclass(frozen=True)
class Rating:
    """On the Elo scale, where 400 points are odds of 10 to 1. The tournament's mean is 0."""

    name: str
    elo: float
    elo_ci: tuple[float, float]
    """An end that no match bounds is infinite, as the upper one of an unbeaten agent."""

    def _to_dict(self) -> dict[str, Any]:
        ends = [end if math.isfinite(end) else None for end in self.elo_ci]
        return asdict(self) | {"elo_ci": ends}


@dataclass(frozen=True)
class Style:
    """One agent's habits."""

    name: str
    kinds: dict[str, float]
    """The share of its turns that were of each kind."""
    draws_by_choice: float
    """The share of its turns in which it drew although it could lay a card."""
    dung_bonuses: float
    """The share of its rounds that it ended with all three dung heaps, whatever those score."""
    seconds_per_move: float
    """In batches, so it is a cost and not a latency."""


@dataclass(frozen=True, eq=False)
class Tournament:
    """Entry [i, j] is agent i against copies of agent j; the diagonal is NaN."""

    names: tuple[str, ...]
    config: GameConfig
    seed: int
    matches: int
    """For each pairing."""
    win_rates: NDArray[np.float64]
    win_rate_cis: NDArray[np.float64] = field(repr=False)
    """[agents, agents, 2]"""
    deal_wins: NDArray[np.float64] = field(repr=False)
    """[agents, agents, deals]. Every pairing plays the same deals."""
    ratings: tuple[Rating, ...] | None
    """With two players only, once every pairing is played."""
    styles: tuple[Style, ...]
    bad_answer_rates: dict[str, float] = field(default_factory=dict, repr=False)
    """By name, for each `TextAgent`: the share of all its answers that held no legal move."""
    partial: bool = False
    """Whether it was stopped. The pairings that were not finished are then NaN."""

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain JSON data, with null for NaN and for an infinite end."""

        def matrix(values: NDArray[np.float64]) -> list[list[Any]]:
            return [[None if np.isnan(x).any() else x.tolist() for x in row] for row in values]

        return {
            **marks(partial=self.partial),
            "agents": list(self.names),
            "num_players": self.config.num_players,
            "matches": self.matches,
            "seed": self.seed,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "win_rates": matrix(self.win_rates),
            "win_rate_cis": matrix(self.win_rate_cis),
            "ratings": self.ratings and [rating._to_dict() for rating in self.ratings],
            "styles": [asdict(style) for style in self.styles],
        } | ({"bad_answer_rates": self.bad_answer_rates} if self.bad_answer_rates else {})

    def save_csv(self, path: PathLike, *, overwrite: bool = False) -> None:
        """One row for each pairing."""
        rows = [
            {
                "agent": as_cell_text(self.names[i]),
                "opponent": as_cell_text(self.names[j]),
                "num_players": self.config.num_players,
                "matches": self.matches,
                "win_rate": float(self.win_rates[i, j]),
                "low": float(self.win_rate_cis[i, j, 0]),
                "high": float(self.win_rate_cis[i, j, 1]),
                "game_options": json.dumps(self.config.to_dict()),
                **marks(partial=self.partial),
            }
            for i, j in _played(self.win_rates)
        ]
        Output(CSV, path, overwrite).write(format_csv(rows).encode())

    def save_heat_map(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As PNG, SVG or PDF, by the path's ending."""
        inches = 3 + 0.8 * len(self.names), 2 + 0.7 * len(self.names)
        save_figure(figure_output(HEAT_MAP, path, overwrite), self._draw_heat_map, inches)

    def __str__(self) -> str:
        heading = (
            f"{format_partial('pairings')}\n" * self.partial
            + "Each row's win rate against copies of each column, with its 95% interval.\n"
            + f"{self._format_size()}, seed {self.seed}. "
            + f"Equals would win {1 / self.config.num_players:.1%}."
        )
        cells = [["-"] * len(self.names) for _ in self.names]
        for i, j in _played(self.win_rates):
            cells[i][j] = percent_with_interval(self.win_rates[i, j], self.win_rate_cis[i, j])
        rows = [[name, *row] for name, row in zip(self.names, cells, strict=True)]
        parts = [heading, format_columns(["", *self.names], rows)]
        if self.ratings:
            parts.append(_format_ratings(self.ratings))
        parts.append(_format_styles(self.styles, self.config))
        if rows := [[name, f"{rate:.1%}"] for name, rate in self.bad_answer_rates.items()]:
            parts.append(format_columns(["agent", "bad answers"], rows))
        return "\n\n".join(parts)

    def _format_size(self) -> str:
        return f"{format_game(self.config)}, {self.matches:,} matches a pairing"

    def _draw_heat_map(self, figure: "Figure") -> None:
        from matplotlib.colors import TwoSlopeNorm  # slow to import

        axes, labels = figure.subplots(), [short_label(name, 30) for name in self.names]
        colours = TwoSlopeNorm(vcenter=100 / self.config.num_players, vmin=0, vmax=100)
        image = axes.imshow(100 * self.win_rates, cmap="RdBu", norm=colours)
        for i, j in _played(self.win_rates):
            percent = 100 * self.win_rates[i, j]
            ink = "white" if abs(colours(percent) - 0.5) > 0.3 else "black"
            axes.text(j, i, f"{percent:.1f}", ha="center", va="center", color=ink)
        # Without parse_math, a name with dollar signs would be read as a formula.
        axes.set_xticks(range(len(labels)), labels, rotation=30, ha="right", parse_math=False)
        axes.set_yticks(range(len(labels)), labels, parse_math=False)
        title = "partial: " * self.partial + self._format_size()
        axes.set(xlabel="against", title=textwrap.fill(title, 40, break_on_hyphens=False))
        figure.colorbar(image, label="% won by the row")


def _played(win_rates: Array) -> list[list[int]]:
    """The row and the column of each entry that has a result."""
    entries: list[list[int]] = np.argwhere(~np.isnan(win_rates)).tolist()
    return entries


def _format_ratings(ratings: Sequence[Rating]) -> str:
    rows = [
        [rating.name, "{:+.0f} ({:+.0f} to {:+.0f})".format(rating.elo, *rating.elo_ci)]
        for rating in sorted(ratings, key=lambda rating: -rating.elo)
    ]
    text = format_columns(["agent", "Elo (95% interval)"], rows)
    if not np.isfinite([rating.elo_ci for rating in ratings]).all():
        text += "\ninf: some agents never won from the rest, so the gap to them may be of any size."
    return text


def _format_styles(styles: Sequence[Style], config: GameConfig) -> str:
    rows = [
        [
            style.name,
            *(f"{share:.1%}" for share in (*style.kinds.values(), style.draws_by_choice)),
            f"{style.dung_bonuses:.1%}",
            f"{style.seconds_per_move * 1e6:,.1f}",
        ]
        for style in styles
    ]
    kinds = [kind.replace("_", " ") for kind in styles[0].kinds]
    heaps = "three heaps" if "three_dung_score" in config.house_rules else "bonus rounds"
    return format_columns(["share of turns", *kinds, "draw by choice", heaps, "us a move"], rows)


class StyleCounter:
    """A callback of one table. `counts` has a row for each runner, and a column for each `Kind`."""

    # The columns after those.
    DRAWS_BY_CHOICE, BONUSES, ROUNDS = range(len(Kind), len(Kind) + 3)

    def __init__(self, runners: int) -> None:
        self.counts = np.zeros((runners, self.ROUNDS + 1), np.int64)

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        games = np.flatnonzero(~step.done)
        movers, kinds = seating[games, step.player[games]], KIND[actions[games]]
        np.add.at(self.counts, (movers, kinds), 1)
        drew = kinds == DRAWS
        had_a_choice = step.action_mask[games[drew]].sum(axis=1) > 1
        np.add.at(self.counts[:, self.DRAWS_BY_CHOICE], movers[drew], had_a_choice)
        self._batch, self._seating = batch, seating

    def after(self, step: Step) -> None:
        if step.round_done.any():
            seats = self._seating[step.round_done]
            heaps = self._batch.round_results().dung_heaps[step.round_done]
            np.add.at(self.counts[:, self.ROUNDS], seats, 1)
            np.add.at(self.counts[:, self.BONUSES], seats, heaps == MAX_DUNG)

    def style(self, row: int, name: str, seconds_per_move: float) -> Style:
        counts = self.counts[row].tolist()
        turns = max(sum(counts[:GRUNTS]), 1)
        return Style(
            name=name,
            kinds={str(kind): n / turns for kind, n in zip(Kind, counts[:GRUNTS], strict=False)},
            draws_by_choice=counts[self.DRAWS_BY_CHOICE] / turns,
            dung_bonuses=counts[self.BONUSES] / counts[self.ROUNDS],
            seconds_per_move=seconds_per_move,
        )


class _Pairing(NamedTuple):
    """All that one pairing adds to a tournament."""

    agents: tuple[int, int]
    deal_wins: Array
    """[deals, 2]"""
    style_counts: Array


def tournament(
    agents: Sequence[AgentLike],
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    sample: bool = False,
) -> Tournament:
    """Play each agent against copies of each other one, `matches` times, on the same deals.

    The game is `config`, or else that of the first run or checkpoint among the agents.
    """
    check_agent_list(agents)
    if not 2 <= len(agents) <= MAX_AGENTS:
        raise InputError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {len(agents)}")
    config, seed = choose_game(agents, config), read_seed(seed)
    deals, players = deal_seeds(seed, matches, config), config.num_players
    if len(deals) < 2:
        raise InputError(f"a tournament needs two deals: give at least {2 * players} matches")
    numbers = 3 * len(agents) ** 2 * len(deals)  # two in each pairing, and one in the result
    check_memory("a tournament of this many agents and matches", 8 * numbers)
    runners = make_runners(agents, seed, config, sample)
    pair_up = itertools.combinations if players == 2 else itertools.permutations
    pairs = list(pair_up(range(len(runners)), 2))
    with ProgressBar("tournament", len(pairs) * len(deals) * players, progress) as bar:
        return play_all(
            _play_pairings(pairs, runners, config, deals, seed, bar.add),
            lambda pairings, partial: _summarise(pairings, runners, config, seed, partial),
        )


def _play_pairings(
    pairs: Sequence[tuple[int, int]],
    runners: Sequence[Runner],
    config: GameConfig,
    deals: Array,
    seed: int,
    on_progress: Callable[[float], object],
) -> Iterator[_Pairing]:
    for pair in pairs:
        seated, counter = [runners[index] for index in pair], StyleCounter(2)
        for place, runner in enumerate(seated):  # so that no cell depends on those before it
            runner.player.reseed(derive_seed(seed, Purpose.AGENTS, place))
        result = play_table(seated, config, deals, seed, on_progress, [counter])
        yield _Pairing(pair, result.deal_wins, counter.counts)


def _summarise(
    pairings: Sequence[_Pairing],
    runners: Sequence[Runner],
    config: GameConfig,
    seed: int,
    partial: bool,
) -> Tournament:
    names, count = _distinct_names([runner.name for runner in runners]), len(runners)
    deals, is_duel = len(pairings[0].deal_wins), config.num_players == 2
    deal_wins, total = np.full((count, count, deals), np.nan), StyleCounter(count)
    for (i, j), wins, style_counts in pairings:
        deal_wins[i, j] = wins[:, 0]
        if is_duel:
            deal_wins[j, i] = wins[:, 1]
        total.counts[[i, j]] += style_counts
    win_rates, intervals = deal_wins.mean(axis=2), np.full((count, count, 2), np.nan)
    for i, j in _played(win_rates):
        intervals[i, j] = rate_interval(deal_wins[i, j])
    have_played = sorted({index for pairing in pairings for index in pairing.agents})
    return Tournament(
        names=names,
        config=config,
        seed=seed,
        matches=deals * config.num_players,
        win_rates=win_rates,
        win_rate_cis=intervals,
        deal_wins=deal_wins,
        ratings=_rate(names, deal_wins, seed) if is_duel and not partial else None,
        styles=tuple(total.style(i, names[i], runners[i].seconds_per_move) for i in have_played),
        bad_answer_rates={
            name: rate
            for name, runner in zip(names, runners, strict=True)
            if (rate := runner.tally.bad_rate()) is not None
        },
        partial=partial,
    )


def _distinct_names(names: list[str]) -> tuple[str, ...]:
    return tuple(
        f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    )


def _rate(names: Sequence[str], deal_wins: Array, seed: int) -> tuple[Rating, ...]:
    elos = fit_ratings(deal_wins.mean(axis=2), 2 * deal_wins.shape[2])
    generator = np.random.default_rng(derive_seed(seed, Purpose.RESAMPLING))
    intervals = rating_intervals(deal_wins, generator)
    return tuple(
        Rating(name, float(elo), (float(low), float(high)))
        for name, elo, (low, high) in zip(names, elos, intervals, strict=True)
    )
