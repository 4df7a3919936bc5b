"""A tournament: sharing its tables out, and its results as ratings, text, files and a picture."""

import contextlib
import json
import math
import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, as_completed
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.numbers import read_integer, read_number, read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._common.signals import raising_on_signals
from zwijn_agents._common.text import (
    as_cell_text,
    format_columns,
    format_csv,
    format_markdown,
    percent_with_interval,
    printable,
)
from zwijn_agents._evaluation.arena import StyleCounter, play_all
from zwijn_agents._evaluation.evaluate import (
    MAX_MATCHES,
    check_agent_list,
    format_game,
    format_partial,
    marks,
)
from zwijn_agents._evaluation.league import League, league_folder
from zwijn_agents._evaluation.statistics import (
    fit_ratings,
    rate_interval,
    rating_intervals,
    table_ratings,
)
from zwijn_agents._evaluation.tables import (
    ANSWERS,
    BAD_ANSWERS,
    SECONDS,
    TIMED_MOVES,
    Played,
    Table,
    Terms,
    mixed_tables,
    pairings,
    play,
)
from zwijn_agents._players.game import choose_game
from zwijn_agents._players.loading import AgentLike, agent_file, lasting_name, load_player, name_of
from zwijn_agents._players.programs import LAUNCHER, Clock
from zwijn_agents._players.search import SearchAgent
from zwijn_agents._storage.figures import figure_output, save_figure, short_label
from zwijn_agents._storage.files import Output, PathLike, write_atomically
from zwijn_agents.features._facts import GRUNTS
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array, check_memory
from zwijn_env.actions import Kind

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_AGENTS = 256
MOVE_SECONDS, START_SECONDS = 5.0, 10.0
CSV, HEAT_MAP = "a tournament's CSV", "a tournament's heat map"  # the kinds of its `Output`
STANDINGS = "a tournament's standings"

_FEW_MATCHES, _FEW_QUICK_MATCHES = 24, 10_000  # are played sooner than a worker starts
_RESULT_BYTES = 400  # for each deal of an agent


@dataclass(frozen=True)
class Rating:
    """On the Elo scale, where 400 points are odds of 10 to 1. The ratings' mean is 0."""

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
    """Entry [i, j] is agent i against copies of agent j; the diagonal is NaN.

    At mixed tables there are no such entries, so all are NaN.
    """

    names: tuple[str, ...]
    config: GameConfig
    seed: int
    matches: int
    """For each pairing, or at mixed tables at least for each agent."""
    win_rates: NDArray[np.float64]
    win_rate_cis: NDArray[np.float64] = field(repr=False)
    """[agents, agents, 2]"""
    deal_wins: NDArray[np.float64] = field(repr=False)
    """[agents, agents, deals]. Every pairing plays the same deals, unless it is isolated."""
    ratings: tuple[Rating, ...] | None
    """With two players or mixed tables, once all is played."""
    styles: tuple[Style, ...]
    """Empty for isolated agents."""
    bad_answer_rates: dict[str, float] = field(default_factory=dict, repr=False)
    """By name, for each `TextAgent`: the share of all its answers that held no legal move."""
    partial: bool = False
    """Whether it was stopped. The pairings that were not finished are then NaN."""
    mixed: bool = False
    totals: dict[str, tuple[int, float]] = field(default_factory=dict, repr=False)
    """By name: the matches that it played without copies of itself, and its win rate in those."""
    forfeits: dict[str, int] | None = None
    """By name, if the agents were isolated."""
    forfeit_log: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    """For each forfeit: the `name`, `move`, `reason`, `errors`, `position` and `record`."""

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain JSON data, with null for NaN and for an infinite end."""

        def matrix(values: NDArray[np.float64]) -> list[list[Any]]:
            return [[None if np.isnan(x).any() else x.tolist() for x in row] for row in values]

        return {
            **marks(partial=self.partial, mixed=self.mixed),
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
            "standings": [
                {k: None if v in (-math.inf, math.inf) else v for k, v in row.items()}
                for row in self._standings()
            ],
            **marks(bad_answer_rates=self.bad_answer_rates, forfeits=self.forfeits),
        }

    def save_csv(self, path: PathLike, *, overwrite: bool = False) -> None:
        """One row for each pairing, or at mixed tables the standings."""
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
        data = self._standings_csv() if self.mixed else format_csv(rows).encode()
        Output(CSV, path, overwrite).write(data)

    def save_markdown(self, path: PathLike, *, overwrite: bool = False) -> None:
        """The standings."""
        Output(STANDINGS, path, overwrite).write(self._markdown())

    def save_heat_map(self, path: PathLike, *, overwrite: bool = False) -> None:
        """As PNG, SVG or PDF, by the path's ending."""
        if self.mixed:
            raise InputError("mixed tables have no pairings, and so no heat map")
        inches = 3 + 0.8 * len(self.names), 2 + 0.7 * len(self.names)
        save_figure(figure_output(HEAT_MAP, path, overwrite), self._draw_heat_map, inches)

    def __str__(self) -> str:
        parts = [f"{format_partial('tables')}\n" * self.partial + self._format_method()]
        if not self.mixed:
            cells = [["-"] * len(self.names) for _ in self.names]
            for i, j in _played(self.win_rates):
                cells[i][j] = percent_with_interval(self.win_rates[i, j], self.win_rate_cis[i, j])
            rows = [[name, *row] for name, row in zip(self.names, cells, strict=True)]
            parts[0] += (
                "\nEach row's win rate against copies of each column, with its 95% interval."
            )
            parts.append(format_columns(["", *self.names], rows))
        if self.ratings or self.mixed or self.forfeits:
            parts.append("\n".join([format_columns(*self._standings_table()), *self._notes()]))
        if self.styles:
            parts.append(_format_styles(self.styles, self.config))
        if rows := [[name, f"{rate:.1%}"] for name, rate in self.bad_answer_rates.items()]:
            parts.append(format_columns(["agent", "bad answers"], rows))
        return "\n\n".join(parts)

    def _format_size(self) -> str:
        each = "an agent, at mixed tables" if self.mixed else "a pairing"
        return f"{format_game(self.config)}, {self.matches:,} matches {each}"

    def _format_method(self) -> str:
        equal = 1 / self.config.num_players
        return f"{self._format_size()}, seed {self.seed}. Equals would win {equal:.1%}."

    def _standings(self) -> list[dict[str, Any]]:
        """The best first: by rating, or without ratings by win rate."""
        rows: dict[str, dict[str, Any]] = {
            name: {"agent": name, "matches": matches, "win_rate": rate}
            | ({"forfeits": self.forfeits[name]} if self.forfeits else {})
            for name, (matches, rate) in self.totals.items()
        }
        for rating in self.ratings or ():
            low, high = rating.elo_ci
            rows[rating.name] |= {"elo": rating.elo, "elo_low": low, "elo_high": high}
        return sorted(
            rows.values(), key=lambda row: (-row.get("elo", row["win_rate"]), row["agent"])
        )

    def _standings_table(self) -> tuple[list[str], list[list[str]]]:
        columns = {"agent": "{agent}", "matches": "{matches:,}", "won": "{win_rate:.1%}"}
        if self.ratings:
            columns["Elo (95% interval)"] = "{elo:+.0f} ({elo_low:+.0f} to {elo_high:+.0f})"
        columns |= {"forfeits": "{forfeits:,}"} if self.forfeits else {}
        rows = [[cell.format(**row) for cell in columns.values()] for row in self._standings()]
        return list(columns), rows

    def _notes(self) -> list[str]:
        first = {forfeit["name"]: forfeit for forfeit in self.forfeit_log[::-1]}
        notes = [
            printable(f"{name} first forfeited because it {forfeit['reason']}")
            for name, forfeit in sorted(first.items())
        ]
        if not np.isfinite([rating.elo_ci for rating in self.ratings or ()]).all():
            notes.append(
                "inf: some agents never won from the rest, so that gap may be of any size."
            )
        return notes

    def _markdown(self) -> bytes:
        # Isolated agents must not learn the seed, and these standings get published.
        size = f"{self._format_size()}." if self.forfeits else self._format_method()
        notes = [size, *[format_partial("tables")] * self.partial, *self._notes()]
        return format_markdown(*self._standings_table(), notes).encode()

    def _standings_csv(self) -> bytes:
        more = {"game_options": json.dumps(self.config.to_dict()), **marks(partial=self.partial)}
        rows = [row | {"agent": as_cell_text(row["agent"])} | more for row in self._standings()]
        return format_csv(rows).encode()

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


def tournament(
    agents: Sequence[AgentLike],
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    sample: bool = False,
    mixed: bool = False,
    isolate: bool = False,
    move_seconds: float | None = None,
    start_seconds: float | None = None,
    out: PathLike | None = None,
    executor: Executor | None = None,
) -> Tournament:
    """Play each agent against copies of each other one, `matches` times, on the same deals.

    With `mixed`, different agents share each table, and each plays `matches`. With `isolate`, a
    file or a program gets a process for each seat and a clock, and any agent's failure forfeits
    only that match. The folder `out` keeps the results, so that only what it lacks is played.
    The work goes to the `executor`, or else to this machine's cores. A live agent stays here.
    The game is `config`, or else that of the first run or checkpoint among the agents.
    """
    check_agent_list(agents)
    config, clock = choose_game(agents, config), _read_clock(isolate, move_seconds, start_seconds)
    terms, players = Terms(config, read_seed(seed), sample, mixed, clock), config.num_players
    if not (least := players if mixed else 2) <= len(agents) <= MAX_AGENTS:
        kind = f" at mixed tables of {players}" * mixed
        raise InputError(
            f"a tournament{kind} takes {least} to {MAX_AGENTS} agents, not {len(agents)}"
        )
    matches = read_integer("matches", matches, 1, MAX_MATCHES)
    if not terms.has_own_deals and (matches := matches + -matches % players) < 2 * players:
        raise InputError(f"a tournament needs two deals: give at least {2 * players} matches")
    results = len(agents) * matches * (1 if mixed else len(agents) - 1)
    check_memory("a tournament of this many agents and matches", _RESULT_BYTES * results // players)
    by_name = dict(zip(_distinct_names(list(map(name_of, agents))), agents, strict=True))
    # All are tried first, so that a mistake shows before the work.
    is_quick = all([_is_quick(agent, terms) for agent in agents])  # noqa: C419

    with league_folder(out) as folder, raising_on_signals():
        league = League(folder, terms, by_name)
        if mixed:
            league.plan(
                mixed_tables(list(by_name), matches, terms, league.tables, league.next_number)
            )
            tables = league.tables
        else:  # two players are one pairing in either order
            swapped = {t._replace(names=t.names[::-1]): t for t in league.results if players == 2}
            tables = [swapped.get(t, t) for t in pairings(list(by_name), matches, terms)]

        def summarise(_: object, partial: bool) -> Tournament:
            results = {table: league.results[table] for table in tables if table in league.results}
            result = _summarise(tuple(by_name), results, terms, matches, partial)
            if folder:
                league.write_forfeits(result.forfeit_log)
                write_atomically(folder / "standings.md", result._markdown())
                write_atomically(folder / "standings.csv", result._standings_csv())
            return result

        total = sum(table.matches for table in tables)
        waiting = sum(table.matches for table in tables if table not in league.results)
        is_small = waiting <= (_FEW_QUICK_MATCHES if is_quick else _FEW_MATCHES)
        with ProgressBar("tournament", total, progress, total - waiting) as bar:
            work = _play_tables(tables, by_name, terms, league, executor, is_small, bar.add)
            with contextlib.closing(work):
                return play_all(work, summarise)


def _read_clock(isolate: bool, move: float | None, start: float | None) -> Clock | None:
    if not isolate:
        if (move, start) != (None, None):
            raise InputError("a clock needs --isolate (in Python, isolate=True)")
        return None
    return Clock(
        read_number("move_seconds", MOVE_SECONDS if move is None else move, above=True),
        read_number("start_seconds", START_SECONDS if start is None else start),
    )


def _distinct_names(names: list[str]) -> tuple[str, ...]:
    return tuple(
        f"{name} ({names[: index + 1].count(name)})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    )


def _is_quick(agent: AgentLike, terms: Terms) -> bool:
    """This loads the agent, unless it is an isolated file."""
    if terms.clock and agent_file(agent):
        return False
    player = load_player(agent, 0, terms.config, terms.sample)
    return player.takes_batches and not (terms.clock or isinstance(player.agent, SearchAgent))


def _play_tables(
    tables: Sequence[Table],
    by_name: Mapping[str, AgentLike],
    terms: Terms,
    league: League,
    executor: Executor | None,
    is_small: bool,
    on_progress: Callable[[float], object],
) -> Generator[Table]:
    """Yield each table once the league has its result."""
    from zwijn_agents._players import workers  # slow to import

    yield from (table for table in tables if table in league.results)
    here, folder = [table for table in tables if table not in league.results], os.getcwd()
    named = {n: lasting_name(a) for n, a in by_name.items() if isinstance(a, str | os.PathLike)}
    agents, jobs = dict(by_name) | named, dict[Future[Played], Table]()
    away = [table for table in here if named.keys() >= set(table.names)]
    cores = min(workers.loky.cpu_count(), len(away))

    def take_in(done: Iterable[Future[Played]]) -> Iterator[Table]:
        for job in done:
            league.add(jobs[job], job.result())
            on_progress(jobs[job].matches)
            yield jobs.pop(job)

    with contextlib.ExitStack() as stack:
        stack.callback(LAUNCHER.end)
        wants_workers = executor or (cores > 1 and not is_small)
        if wants_workers and (code := workers.pack_code(map(str, named.values()))):
            if executor:
                stack.callback(lambda: [job.cancel() for job in jobs])
            chosen = executor or stack.enter_context(workers.pool(cores, finish=False))
            for table in away:
                given = table, [agents[name] for name in table.names], terms, folder
                jobs[chosen.submit(_play_away, code, *given)] = table
            here = [table for table in here if not named.keys() >= set(table.names)]
        for table in here:
            league.add(
                table, play(table, [agents[n] for n in table.names], terms, folder, on_progress)
            )
            yield table
            yield from take_in([job for job in jobs if job.done()])
        try:
            yield from take_in(as_completed(list(jobs)))
        except BrokenExecutor:
            raise AgentError(
                "a worker process died; --isolate keeps an agent from doing that"
            ) from None


def _play_away(code: Any, *arguments: Any) -> Played:
    code.unpack()
    return play(*arguments)


def _summarise(
    names: tuple[str, ...],
    results: Mapping[Table, Played],
    terms: Terms,
    matches: int,
    partial: bool,
) -> Tournament:
    count, is_duel = len(names), terms.config.num_players == 2
    places = [[names.index(name) for name in table.names] for table in results]
    wins = [np.array(played.wins) for played in results.values()]
    own, cells = (
        defaultdict[int, list[Array]](list),
        defaultdict[tuple[int, int], list[Array]](list),
    )
    counts = np.zeros((count, BAD_ANSWERS + 1))
    for seated, won, played in zip(places, wins, results.values(), strict=True):
        for column in range(len(seated) if terms.mixed or is_duel else 1):
            own[seated[column]].append(won[:, column])
            if not terms.mixed:
                cells[seated[column], seated[1 - column]].append(won[:, column])
        counts[seated] += played.counts or 0

    deals = 0 if terms.mixed else matches if terms.clock else matches // terms.config.num_players
    deal_wins, intervals = (
        np.full((count, count, deals), np.nan),
        np.full((count, count, 2), np.nan),
    )
    for cell, parts in cells.items():
        if len(joined := np.concatenate(parts)) == deals:
            deal_wins[cell], intervals[cell] = joined, rate_interval(joined)

    rated = None
    if terms.has_own_deals and (terms.mixed or is_duel) and not partial:
        rated = table_ratings(places, [won.sum(axis=0) for won in wins], count)
    elif is_duel and not partial:
        generator = np.random.default_rng(derive_seed(terms.seed, Purpose.RESAMPLING))
        elos = fit_ratings(deal_wins.mean(axis=2), 2 * deals)
        rated = np.column_stack([elos, rating_intervals(deal_wins, generator)])
    log = tuple(forfeit for played in results.values() for forfeit in played.forfeits)
    by_agent = {names[index]: np.concatenate(own[index]) for index in sorted(own)}
    per_deal = 1 if terms.has_own_deals else terms.config.num_players
    return Tournament(
        names=names,
        config=terms.config,
        seed=terms.seed,
        matches=matches,
        win_rates=deal_wins.mean(axis=2) if deals else intervals[..., 0],
        win_rate_cis=intervals,
        deal_wins=deal_wins,
        ratings=None
        if rated is None
        else tuple(
            Rating(n, elo, (a, b)) for n, (elo, a, b) in zip(names, rated.tolist(), strict=True)
        ),
        styles=tuple(
            _style(n, row) for n, row in zip(names, counts.tolist(), strict=True) if any(row)
        ),
        bad_answer_rates={
            n: r[BAD_ANSWERS] / r[ANSWERS]
            for n, r in zip(names, counts.tolist(), strict=True)
            if r[ANSWERS]
        },
        partial=partial,
        mixed=terms.mixed,
        totals={name: (len(won) * per_deal, float(won.mean())) for name, won in by_agent.items()},
        forfeits={n: sum(each["name"] == n for each in log) for n in names}
        if terms.clock
        else None,
        forfeit_log=log,
    )


def _style(name: str, counts: list[float]) -> Style:
    turns = max(sum(counts[:GRUNTS]), 1)
    return Style(
        name=name,
        kinds={str(kind): n / turns for kind, n in zip(Kind, counts[:GRUNTS], strict=False)},
        draws_by_choice=counts[StyleCounter.DRAWS_BY_CHOICE] / turns,
        dung_bonuses=counts[StyleCounter.BONUSES] / counts[StyleCounter.ROUNDS],
        seconds_per_move=counts[SECONDS] / max(counts[TIMED_MOVES], 1),
    )
