"""The benchmarks. Nothing in a released suite may change: add a later one instead."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.seeds import Purpose
from zwijn_agents._common.text import format_columns, percent_with_interval, printable
from zwijn_agents._evaluation.arena import play_all
from zwijn_agents._evaluation.evaluate import (
    Evaluation,
    deal_seeds,
    format_partial,
    make_runners,
    marks,
    play_table,
)
from zwijn_agents._players.loading import AgentLike
from zwijn_env import ENV_VERSION, GameConfig
from zwijn_env._internal import check_choice

LATEST_SUITE = "suite-v0"
_OPPONENTS = ("random", "greedy", "expert-v0", "champion-v0")
_TABLE_SIZES = (2, 4, 6)
_MATCHES = 3600  # whole deals at every table size

VARIANTS_SUITE = "variants-v0"
# Where a reading would seldom matter by itself, its hands or its deck make it come up.
VARIANTS = {
    "standard": GameConfig(2),
    "small-hands": GameConfig(2, hand_size=2, deck={"dung": 1}),
    "no-bonus": GameConfig(2, hand_size=12, three_dung_score=45),
    "low-pigs": GameConfig(2, deck={pig: 12 if pig <= 5 else 0 for pig in range(1, 11)}),
    "strict-boars": GameConfig(2, boar_pig="match"),
    "wild-luck": GameConfig(2, lucky_alone="any", deck={"lucky": 12}),
    "passing-farmers": GameConfig(2, farmer_passes=True, deck={"farmer": 12, "boar": 0}),
}
_VARIANTS_OPPONENTS = ("greedy", "expert-v0")
_VARIANTS_SEED = 0


@dataclass(frozen=True)
class Scorecard:
    """One agent's results in a suite."""

    suite: str
    name: str
    results: tuple[Evaluation, ...]
    """By table size or variant, and then by opponent."""
    partial: bool = field(default=False, kw_only=True)
    """Whether it was stopped. It then holds the results that were finished."""

    def to_dict(self) -> dict[str, Any]:
        """The scorecard as plain JSON data."""
        return {
            **marks(partial=self.partial),
            "suite": self.suite,
            "env_version": ENV_VERSION,
            "agent": self.name,
            "results": self._cells(),
        }

    def __str__(self) -> str:
        return (
            f"{format_partial('results')}\n" * self.partial
            + f"{printable(self.name)} in {self.suite}: win rates with 95% intervals, "
            + f"{self.results[0].matches:,} matches each\n\n{self._table()}"
            + self._format_bad_answers()
        )

    def _format_bad_answers(self) -> str:
        rates = [cell["bad_answer_rate"] for cell in self._cells() if "bad_answer_rate" in cell]
        if not rates:
            return ""
        return f"\n\nBad answers: from {min(rates):.1%} to {max(rates):.1%}, by game and opponent."

    def _cells(self) -> list[dict[str, Any]]:
        return [
            {
                "num_players": result.num_players,
                "opponent": result.agents[1].name,
                "matches": result.matches,
            }
            | {key: value for key, value in result.agents[0]._to_dict().items() if key != "name"}
            for result in self.results
        ]

    def _table(self) -> str:
        rows: dict[str, list[str]] = {}
        for result in self.results:
            own, opponent = result.agents
            cell = percent_with_interval(own.win_rate, own.win_rate_ci)
            rows.setdefault(opponent.name, [opponent.name]).append(cell)
        sizes = sorted({result.num_players for result in self.results})
        equal = ["an equal share", *(f"{1 / seats:.1%}" for seats in sizes)]
        header = ["against", *(f"{seats} players" for seats in sizes)]
        return _format_rows(header, [*rows.values(), equal])


@dataclass(frozen=True)
class VariantsScorecard(Scorecard):
    """One agent's results in other games, each beside its result in the standard one."""

    variants: tuple[str, ...]
    """The name of each result's game. The standard game's results come first."""

    def _cells(self) -> list[dict[str, Any]]:
        cells: list[dict[str, Any]] = []
        standard: dict[str, float] = {}
        for name, result, cell in zip(self.variants, self.results, super()._cells(), strict=True):
            beside = standard.setdefault(cell["opponent"], cell["win_rate"])
            options = result.config.to_dict()
            cells.append(
                {"variant": name, "game_options": options, **cell, "standard_win_rate": beside}
            )
        return cells

    def _table(self) -> str:
        rows: dict[str, list[str]] = {}
        header = ["variant"]
        for cell in self._cells():
            name, rate = cell["variant"], cell["win_rate"]
            change = f"{100 * (rate - cell['standard_win_rate']):+.1f}"
            if name == self.variants[0]:
                header += [f"against {cell['opponent']}", "change"]
                change = ""
            row = rows.setdefault(name, [name])
            row += [percent_with_interval(rate, cell["win_rate_ci"]), change]
        return (
            f"{_format_rows(header, rows.values())}\n\n"
            "Two players. A change is in percentage points, from the standard game."
        )


def _format_rows(header: list[str], rows: Iterable[list[str]]) -> str:
    """A partial scorecard has rows that end early."""
    return format_columns(header, [row + [""] * (len(header) - len(row)) for row in rows])


def run_suite(
    agent: AgentLike, suite: str = LATEST_SUITE, *, progress: bool = False, sample: bool = False
) -> Scorecard:
    """Play an agent on the suite's fixed deals, against its fixed opponents.

    In "variants-v0", an agent that is given by name is loaded anew with each variant's options.
    """
    check_choice("suite", suite, (LATEST_SUITE, VARIANTS_SUITE))
    games = [(GameConfig(seats), seats) for seats in _TABLE_SIZES]  # each with its seed
    opponents: tuple[str, ...] = _OPPONENTS
    if suite == VARIANTS_SUITE:
        games = [(config, _VARIANTS_SEED) for config in VARIANTS.values()]
        opponents = _VARIANTS_OPPONENTS

    def summarise(results: list[Evaluation], partial: bool) -> Scorecard:
        name = results[0].agents[0].name
        if suite != VARIANTS_SUITE:
            return Scorecard(suite, name, tuple(results), partial=partial)
        variants = tuple(variant for variant in VARIANTS for _ in opponents)[: len(results)]
        return VariantsScorecard(suite, name, tuple(results), variants, partial=partial)

    with ProgressBar(suite, len(games) * len(opponents) * _MATCHES, progress) as bar:
        rows = (_play(agent, opponents, config, seed, sample, bar.add) for config, seed in games)
        return play_all(chain.from_iterable(rows), summarise)


def play_variant(agent: AgentLike, name: str) -> list[Evaluation]:
    """One row of the variants suite: a result for each opponent."""
    game = VARIANTS[name]
    return list(_play(agent, _VARIANTS_OPPONENTS, game, _VARIANTS_SEED, False, lambda _: None))


def _play(
    agent: AgentLike,
    opponents: Iterable[str],
    config: GameConfig,
    seed: int,
    sample: bool,
    on_progress: Callable[[float], object],
) -> Iterator[Evaluation]:
    own, *others = make_runners([agent, *opponents], seed, config, sample)
    deals = deal_seeds(seed, _MATCHES, config, Purpose.SUITE)
    for other in others:
        yield play_table([own, other], config, deals, seed, on_progress, full_batches=True)
