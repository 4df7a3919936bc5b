"""A suite's results, as text and as JSON data."""

from dataclasses import dataclass
from typing import Any

from zwijn_agents._evaluation.evaluate import Evaluation
from zwijn_agents._text import format_columns, percent_with_interval, printable
from zwijn_env import ENV_VERSION


@dataclass(frozen=True)
class Scorecard:
    """One agent's results in a suite."""

    suite: str
    name: str
    results: tuple[Evaluation, ...]
    """By table size or variant, and then by opponent."""

    def to_dict(self) -> dict[str, Any]:
        """The scorecard as plain JSON data."""
        return {
            "suite": self.suite,
            "env_version": ENV_VERSION,
            "agent": self.name,
            "results": self._cells(),
        }

    def __str__(self) -> str:
        return (
            f"{printable(self.name)} in {self.suite}: win rates with 95% intervals, "
            f"{self.results[0].matches:,} matches each\n\n{self._table()}"
            + self._tell_bad_answers()
        )

    def _tell_bad_answers(self) -> str:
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
        return format_columns(header, [*rows.values(), equal])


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
            f"{format_columns(header, list(rows.values()))}\n\n"
            "Two players. A change is in percentage points, from the standard game."
        )
