"""All against all."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zwijn_agents._console import ProgressBar
from zwijn_agents._evaluation import tournament_report
from zwijn_agents._evaluation.evaluate import check_agent_list, deal_seeds, make_runners, play_table
from zwijn_agents._evaluation.ratings import fit_ratings, rating_intervals
from zwijn_agents._evaluation.statistics import rate_interval
from zwijn_agents._evaluation.style import Style, StyleCounter, summarise
from zwijn_agents._files import PathLike
from zwijn_agents._numbers import read_seed
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._seeds import Purpose, derive_seed
from zwijn_agents._text import format_columns
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import check_memory, make_config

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
        tournament_report.save_csv(self, path)

    def save_heat_map(self, path: PathLike) -> None:
        """As PNG, SVG or PDF, by the path's ending."""
        tournament_report.save_heat_map(self, path)

    def __str__(self) -> str:
        parts = [tournament_report.as_text(self)]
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

    names = _tell_apart([runner.name for runner in runners])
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


def _tell_apart(names: list[str]) -> tuple[str, ...]:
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
