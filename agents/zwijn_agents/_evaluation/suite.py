"""The standard benchmark. Nothing in a released suite may change: add a later one instead."""

from dataclasses import dataclass
from typing import Any

from zwijn_agents._console import ProgressBar
from zwijn_agents._evaluation.evaluate import Evaluation, deal_seeds, make_runners, play_table
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._seeds import Purpose
from zwijn_agents._text import format_columns, percent_with_interval, printable
from zwijn_env import ENV_VERSION, GameConfig
from zwijn_env._internal import check_choice

LATEST_SUITE = "suite-v0"
_OPPONENTS = ("random", "greedy", "expert-v0", "champion-v0")
_TABLE_SIZES = (2, 4, 6)
_MATCHES = 3600  # whole deals at every table size


@dataclass(frozen=True)
class Scorecard:
    """One agent's results in a suite."""

    suite: str
    name: str
    results: tuple[Evaluation, ...]
    """By table size, and then by opponent."""

    def to_dict(self) -> dict[str, Any]:
        """The scorecard as plain JSON data."""
        cells = [
            {
                "num_players": result.num_players,
                "opponent": result.agents[1].name,
                "matches": result.matches,
                "win_rate": result.agents[0].win_rate,
                "win_rate_ci": list(result.agents[0].win_rate_ci),
                "mean_score": result.agents[0].mean_score,
            }
            for result in self.results
        ]
        return {
            "suite": self.suite,
            "env_version": ENV_VERSION,
            "agent": self.name,
            "results": cells,
        }

    def __str__(self) -> str:
        rows: dict[str, list[str]] = {}
        for result in self.results:
            own, opponent = result.agents
            cell = percent_with_interval(own.win_rate, own.win_rate_ci)
            rows.setdefault(opponent.name, [opponent.name]).append(cell)
        equal = ["an equal share", *(f"{1 / seats:.1%}" for seats in _TABLE_SIZES)]
        header = ["against", *(f"{seats} players" for seats in _TABLE_SIZES)]
        return (
            f"{printable(self.name)} in {self.suite}: win rates with 95% intervals, "
            f"{_MATCHES:,} matches each\n\n{format_columns(header, [*rows.values(), equal])}"
        )


def run_suite(
    agent: AgentLike, suite: str = LATEST_SUITE, *, progress: bool = False, sample: bool = False
) -> Scorecard:
    """Play an agent on the suite's fixed deals, against its fixed opponents."""
    check_choice("suite", suite, (LATEST_SUITE,))
    results = []
    with ProgressBar(suite, len(_TABLE_SIZES) * len(_OPPONENTS) * _MATCHES, progress) as bar:
        for seats in _TABLE_SIZES:
            config = GameConfig(num_players=seats)
            deals = deal_seeds(seats, _MATCHES, config, Purpose.SUITE)
            own, *others = make_runners([agent, *_OPPONENTS], seats, config, sample)
            results += [play_table([own, other], config, deals, seats, bar.add) for other in others]
    return Scorecard(suite, results[0].agents[0].name, tuple(results))
