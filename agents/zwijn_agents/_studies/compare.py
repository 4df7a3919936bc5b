"""Groups of runs on the same deals, with intervals that allow for the luck of training."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._evaluation.evaluate import deal_seeds, make_runners, play_table
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._storage.files import PathLike
from zwijn_agents._studies import comparison_figure, comparison_tables
from zwijn_agents._studies.groups import (
    GroupLike,
    Members,
    differing_settings,
    find_caveats,
    find_members,
)
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array, make_config


@dataclass(frozen=True)
class GroupResult:
    """One group's figures. The last three are against the first group, and None for that one."""

    name: str
    win_rates: tuple[float, ...]
    """One for each run."""
    steps: int | None
    """The mean of its runs; None for an agent that is no run or checkpoint."""
    win_rate: float
    win_rate_ci: tuple[float, float]
    difference: float | None = None
    difference_ci: tuple[float, float] | None = None
    chance_of_better: float | None = None
    """That a run of this group wins more than a run of the first. None if each has one run."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare` found. `str` gives it as text."""

    groups: tuple[GroupResult, ...]
    against: str
    config: GameConfig
    matches: int
    """Of each run."""
    seed: int
    settings: dict[str, dict[str, Any]]
    """Each setting in which the groups differ, with its value by group."""
    warnings: tuple[str, ...]
    _members: tuple[Members, ...] = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain JSON data, with the learning curves."""
        curves = comparison_figure.curves_as_data(self)
        groups = [
            {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(group).items()}
            for group in self.groups
        ]
        return {
            "against": self.against,
            "matches": self.matches,
            "num_players": self.config.num_players,
            "seed": self.seed,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "groups": [g | {"curve": curve} for g, curve in zip(groups, curves, strict=True)],
            "settings": self.settings,
            "warnings": list(self.warnings),
        }

    def __str__(self) -> str:
        return comparison_tables.as_text(self)

    def save_csv(self, path: PathLike) -> None:
        """One row for each group, unrounded."""
        comparison_tables.save("csv", self, path)

    def save_markdown(self, path: PathLike) -> None:
        """The table with its method, the settings that differ and the warnings."""
        comparison_tables.save("markdown", self, path)

    def save_latex(self, path: PathLike) -> None:
        """A `tabular`, to `\\input`. It needs no package."""
        comparison_tables.save("latex", self, path)

    def save_plot(self, path: PathLike) -> None:
        """The learning curves as PDF, SVG or PNG; or, where no group has any, the win rates."""
        comparison_figure.save(self, path)


def compare(
    groups: Sequence[GroupLike] | Mapping[str, GroupLike],
    against: AgentLike = "greedy",
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    sample: bool = False,
    **options: Any,
) -> Comparison:
    """Play every run of every group against copies of one opponent, on the same deals.

    A group is a folder of seeds, a run, an agent, or a list of those. A dict names the groups.
    The game is `config`, or else that of the first run, with any `options` changed.
    """
    members, seed = _find_groups(groups), read_seed(seed)
    if config is None:
        config = next((m.checkpoints[0].configs[0] for m in members if m.checkpoints), None)
    config = make_config(config, options)
    deals = deal_seeds(seed, matches, config)
    # All are loaded first, so that a mistake shows before the work.
    tables = [[make_runners([a, against], seed, config, sample) for a in m.agents] for m in members]
    matches = len(deals) * config.num_players
    with ProgressBar("comparing", matches * sum(map(len, tables)), progress) as bar:
        wins = [
            np.array([play_table(t, config, deals, seed, bar.add).deal_wins[:, 0] for t in group])
            for group in tables
        ]
    trained = [group for group in members if group.trainings]
    differing = differing_settings([group.trainings[0] for group in trained])
    names = [group.name for group in trained]
    return Comparison(
        groups=tuple(_summarise(m, won, wins[0]) for m, won in zip(members, wins, strict=True)),
        against=tables[0][0][1].name,
        config=config,
        matches=matches,
        seed=seed,
        settings={key: dict(zip(names, v, strict=True)) for key, v in differing.items()},
        warnings=tuple(find_caveats(members)),
        _members=tuple(members),
    )


def _find_groups(groups: Sequence[GroupLike] | Mapping[str, GroupLike]) -> list[Members]:
    if isinstance(groups, Mapping):
        members = [find_members(str(name), group) for name, group in groups.items()]
    elif isinstance(groups, Sequence) and not isinstance(groups, str | os.PathLike):
        members = [find_members(None, group) for group in groups]
    else:
        raise InputError(
            "groups must be a list, as ['runs/a', 'runs/b'], or a dict of them by name"
        )
    names = [group.name for group in members]
    if not names:
        raise InputError("give at least one group to compare")
    for name in sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"two groups are called {name!r}; name them with --names, or in a dict")
    return members


def _summarise(group: Members, wins: Array, first: Array) -> GroupResult:
    from zwijn_agents._studies import over_seeds  # SciPy is slow to import

    against_first: dict[str, Any] = {}
    if wins is not first:
        against_first = {
            "difference": float(wins.mean() - first.mean()),
            "difference_ci": over_seeds.difference_interval(wins, first),
        }
        if len(wins) > 1 or len(first) > 1:  # one pair of runs would make any lead look certain
            against_first["chance_of_better"] = over_seeds.chance_of_better(wins, first)
    return GroupResult(
        name=group.name,
        win_rates=tuple(wins.mean(axis=1).tolist()),
        steps=group.steps,
        win_rate=float(wins.mean()),
        win_rate_ci=over_seeds.mean_interval(wins),
        **against_first,
    )
