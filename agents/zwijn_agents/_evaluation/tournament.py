"""A tournament as text, as CSV and as a heat map."""

import csv
import io
import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.text import as_cell_text, format_columns, percent_with_interval, printable
from zwijn_agents._evaluation.evaluate import check_agent_list, deal_seeds, make_runners, play_table
from zwijn_agents._evaluation.ratings import fit_ratings, rating_intervals
from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._storage.figures import save_figure
from zwijn_agents._storage.files import PathLike, check_output, write_atomically
from zwijn_agents.features._facts import DRAWS, GRUNTS, KIND
from zwijn_env import ENV_VERSION, BatchEnv, GameConfig, InputError, Step
from zwijn_env._internal import MAX_DUNG, Array, check_memory, make_config
from zwijn_env.actions import Kind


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


class StyleCounter:
    """A callback of one table. Each count has one row for each runner."""

    def __init__(self, runners: int) -> None:
        self.kinds = np.zeros((runners, len(Kind)), np.int64)
        self.draws_by_choice = np.zeros(runners, np.int64)
        self.bonuses = np.zeros(runners, np.int64)
        self.rounds = np.zeros(runners, np.int64)

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        games = np.flatnonzero(~step.done)
        movers, kinds = seating[games, step.player[games]], KIND[actions[games]]
        np.add.at(self.kinds, (movers, kinds), 1)
        drew = kinds == DRAWS
        np.add.at(self.draws_by_choice, movers[drew], step.action_mask[games[drew]].sum(axis=1) > 1)
        self._batch, self._seating = batch, seating

    def after(self, step: Step) -> None:
        seats = self._seating[step.round_done]
        heaps = self._batch.round_results().dung_heaps[step.round_done]
        np.add.at(self.rounds, seats, 1)
        np.add.at(self.bonuses, seats, heaps == MAX_DUNG)


def summarise(name: str, rows: list[tuple[StyleCounter, int]], seconds_per_move: float) -> Style:
    """An agent's style, from its row in the counter of each table at which it played."""

    def total(count: str) -> Array:
        summed: Array = np.sum([getattr(counter, count)[row] for counter, row in rows], axis=0)
        return summed

    kinds = total("kinds")
    turns = max(int(kinds[:GRUNTS].sum()), 1)
    return Style(
        name=name,
        kinds={str(kind): int(n) / turns for kind, n in zip(Kind, kinds[:GRUNTS], strict=False)},
        draws_by_choice=int(total("draws_by_choice")) / turns,
        dung_bonuses=int(total("bonuses")) / int(total("rounds")),
        seconds_per_move=seconds_per_move,
    )


MAX_AGENTS = 64


@dataclass(frozen=True)
class Rating:
    """On the Elo scale, where 400 points are odds of 10 to 1. The tournament's mean is 0."""

    name: str
    elo: float
    elo_ci: tuple[float, float]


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
    """With two players only."""
    styles: tuple[Style, ...]
    bad_answer_rates: dict[str, float] = field(default_factory=dict, repr=False)
    """By name, for each `TextAgent`: the share of all its answers that held no legal move."""

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain JSON data, with null on the diagonal."""

        def matrix(values: NDArray[np.float64]) -> list[list[Any]]:
            return [[None if np.isnan(x).any() else x.tolist() for x in row] for row in values]

        return {
            "agents": list(self.names),
            "num_players": self.config.num_players,
            "matches": self.matches,
            "seed": self.seed,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "win_rates": matrix(self.win_rates),
            "win_rate_cis": matrix(self.win_rate_cis),
            "ratings": self.ratings and [asdict(r) | {"elo_ci": [*r.elo_ci]} for r in self.ratings],
            "styles": [asdict(style) for style in self.styles],
        } | ({"bad_answer_rates": self.bad_answer_rates} if self.bad_answer_rates else {})

    def save_csv(self, path: PathLike) -> None:
        """One row for each pairing."""
        save_csv(self, path)

    def save_heat_map(self, path: PathLike) -> None:
        """As PNG, SVG or PDF, by the path's ending."""
        save_heat_map(self, path)

    def __str__(self) -> str:
        parts = [as_text(self)]
        if rows := [[name, f"{rate:.1%}"] for name, rate in self.bad_answer_rates.items()]:
            parts.append(format_columns(["agent", "bad answers"], rows))
        return "\n\n".join(parts)


def tournament(
    agents: Sequence[AgentLike],
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    sample: bool = False,
) -> Tournament:
    """Play each agent against copies of each other one, `matches` times, on the same deals."""
    config, seed = make_config(config, {}), read_seed(seed)
    check_agent_list(agents)
    if not 2 <= len(agents) <= MAX_AGENTS:
        raise InputError(f"a tournament takes 2 to {MAX_AGENTS} agents, not {len(agents)}")
    deals = deal_seeds(seed, matches, config)
    if len(deals) < 2:
        raise InputError(
            f"a tournament needs two deals: give at least {2 * config.num_players} matches"
        )
    check_memory("a tournament of this many agents and matches", 8 * len(agents) ** 2 * len(deals))
    runners = make_runners(agents, seed, config, sample)
    count, duel = len(runners), config.num_players == 2

    deal_wins = np.full((count, count, len(deals)), np.nan)
    counted: list[list[tuple[StyleCounter, int]]] = [[] for _ in runners]
    pairings = list((itertools.combinations if duel else itertools.permutations)(range(count), 2))
    with ProgressBar(
        "tournament", len(pairings) * len(deals) * config.num_players, progress
    ) as bar:
        for i, j in pairings:
            pair, counter = [runners[i], runners[j]], StyleCounter(2)
            for place, runner in enumerate(pair):  # so that no cell depends on those before it
                runner.player.reseed(derive_seed(seed, Purpose.AGENTS, place))
            result = play_table(pair, config, deals, seed, bar.add, [counter])
            deal_wins[i, j] = result.deal_wins[:, 0]
            if duel:
                deal_wins[j, i] = result.deal_wins[:, 1]
            counted[i].append((counter, 0))
            counted[j].append((counter, 1))

    names = _distinct_names([runner.name for runner in runners])
    intervals = np.full((count, count, 2), np.nan)
    for i, j in itertools.permutations(range(count), 2):
        intervals[i, j] = rate_interval(deal_wins[i, j])
    return Tournament(
        names=names,
        config=config,
        seed=seed,
        matches=len(deals) * config.num_players,
        win_rates=deal_wins.mean(axis=2),
        win_rate_cis=intervals,
        deal_wins=deal_wins,
        ratings=_rate(names, deal_wins, seed) if duel else None,
        styles=tuple(map(summarise, names, counted, (r.seconds_per_move for r in runners))),
        bad_answer_rates={
            name: rate
            for name, runner in zip(names, runners, strict=True)
            if (rate := runner.tally.bad_rate()) is not None
        },
    )


def _distinct_names(names: list[str]) -> tuple[str, ...]:
    return tuple(
        f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    )


def _rate(names: tuple[str, ...], deal_wins: NDArray[np.float64], seed: int) -> tuple[Rating, ...]:
    elos = fit_ratings(deal_wins.mean(axis=2), 2 * deal_wins.shape[2])
    intervals = rating_intervals(
        deal_wins, np.random.default_rng(derive_seed(seed, Purpose.RESAMPLING))
    )
    return tuple(
        Rating(name, float(elo), (float(low), float(high)))
        for name, elo, (low, high) in zip(names, elos, intervals, strict=True)
    )


if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from zwijn_agents._evaluation.tournament import Tournament


def as_text(result: "Tournament") -> str:
    seats = result.config.num_players
    matrix = [
        [
            name,
            *(
                "-" if np.isnan(r) else percent_with_interval(r, ci)
                for r, ci in zip(*row, strict=True)
            ),
        ]
        for name, *row in zip(result.names, result.win_rates, result.win_rate_cis, strict=True)
    ]
    parts = [
        f"Each row's win rate against copies of each column, with its 95% interval.\n"
        f"{seats} players, {result.matches:,} matches a pairing, seed {result.seed}. "
        f"Equals would win {1 / seats:.1%}.",
        format_columns(["", *result.names], matrix),
    ]
    if result.ratings:
        ranked = sorted(result.ratings, key=lambda rating: -rating.elo)
        rows = [
            [r.name, f"{r.elo:+.0f} ({r.elo_ci[0]:+.0f} to {r.elo_ci[1]:+.0f})"] for r in ranked
        ]
        parts.append(format_columns(["agent", "Elo (95% interval)"], rows))
    kinds = [kind.replace("_", " ") for kind in result.styles[0].kinds]
    habits = [
        [
            style.name,
            *(f"{share:.1%}" for share in (*style.kinds.values(), style.draws_by_choice)),
            f"{style.dung_bonuses:.1%}",
            f"{style.seconds_per_move * 1e6:,.1f}",
        ]
        for style in result.styles
    ]
    heaps = "three heaps" if "three_dung_score" in result.config.house_rules else "bonus rounds"
    header = ["share of turns", *kinds, "draw by choice", heaps, "us a move"]
    return "\n\n".join([*parts, format_columns(header, habits)])


def check_csv(name: str, path: PathLike) -> Path:
    return check_output(name, path, "a tournament's CSV", b'"agent","opponent","num_players",')


def save_csv(result: "Tournament", path: PathLike) -> None:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["agent", "opponent", "num_players", "matches", "win_rate", "low", "high"])
    for i, j in itertools.permutations(range(len(result.names)), 2):
        names = as_cell_text(result.names[i]), as_cell_text(result.names[j])
        figures = float(result.win_rates[i, j]), *result.win_rate_cis[i, j].tolist()
        writer.writerow([*names, result.config.num_players, result.matches, *figures])
    write_atomically(check_csv("the CSV", path), text.getvalue().encode())


def save_heat_map(result: "Tournament", path: PathLike) -> None:
    inches = 3 + 0.8 * len(result.names), 2 + 0.7 * len(result.names)
    save_figure("the heat map", path, lambda figure: _draw_heat_map(result, figure), inches)


def _draw_heat_map(result: "Tournament", figure: "Figure") -> None:
    from matplotlib.colors import TwoSlopeNorm  # slow to import

    count, seats = len(result.names), result.config.num_players
    labels = [printable(name if len(name) <= 30 else f"…{name[-29:]}") for name in result.names]
    axes = figure.subplots()
    colours = TwoSlopeNorm(vcenter=100 / seats, vmin=0, vmax=100)
    image = axes.imshow(100 * result.win_rates, cmap="RdBu", norm=colours)
    for i, j in itertools.permutations(range(count), 2):
        percent = 100 * result.win_rates[i, j]
        ink = "white" if abs(colours(percent) - 0.5) > 0.3 else "black"
        axes.text(j, i, f"{percent:.1f}", ha="center", va="center", color=ink)
    # Without parse_math, a name with dollar signs would be read as a formula.
    axes.set_xticks(range(count), labels, rotation=30, ha="right", parse_math=False)
    axes.set_yticks(range(count), labels, parse_math=False)
    axes.set(xlabel="against", title=f"{seats} players, {result.matches:,} matches a pairing")
    figure.colorbar(image, label="% won by the row")
