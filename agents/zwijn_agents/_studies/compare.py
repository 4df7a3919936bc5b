"""Groups of runs on the same deals, with intervals that allow for the luck of training."""

import json
import textwrap
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.text import (
    as_cell_text,
    format_columns,
    format_csv,
    format_latex,
    format_markdown,
    percent_with_interval,
    printable,
)
from zwijn_agents._evaluation.arena import play_all
from zwijn_agents._evaluation.evaluate import (
    deal_seeds,
    format_game,
    format_partial,
    make_runners,
    marks,
    play_table,
)
from zwijn_agents._evaluation.statistics import (
    chance_of_better,
    difference_interval,
    group_interval,
)
from zwijn_agents._players.game import choose_game
from zwijn_agents._players.loading import AgentLike, lasting_name, name_of
from zwijn_agents._storage.figures import figure_output, save_figure, short_label
from zwijn_agents._storage.files import Output, PathLike
from zwijn_agents._studies.groups import (
    Curve,
    Group,
    GroupLike,
    differing_settings,
    find_caveats,
    find_groups,
    read_curve,
)
from zwijn_env import ENV_VERSION, GameConfig, InputError
from zwijn_env._internal import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TABLE, PLOT = "a comparison's table", "a comparison's plot"  # the kinds of its `Output`

_LINES = ("-", "--", "-.", (0, (3, 1, 1, 1, 1, 1)))  # so that print needs no colour
_PLOT_WIDTH = 56  # characters


@dataclass(frozen=True)
class GroupResult:
    """One group's figures. Those against the first group are None for that one."""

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
    unfinished: int = 0
    """How many of its runs did not finish their training, or did not start it."""
    _curve: Curve | None = field(default=None, repr=False, compare=False)
    _is_runs: bool = field(default=False, repr=False)

    def _to_dict(self) -> dict[str, Any]:
        figures = {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in asdict(self).items()
            if not key.startswith("_") and key != "unfinished"
        }
        curve = self._curve and {
            "against": self._curve.against,
            **{name: line.tolist() for name, line in self._curve.band._asdict().items()},
        }
        return figures | marks(unfinished=self.unfinished) | {"curve": curve}

    def _format_unfinished(self) -> str:
        return f" ({self.unfinished} unfinished)" if self.unfinished else ""

    def _cells(self) -> list[str]:
        steps = "" if self.steps is None else f"{self.steps:,}"
        won, gap = percent_with_interval(self.win_rate, self.win_rate_ci), ""
        if self.difference is not None and self.difference_ci is not None:
            points = (100 * share for share in (self.difference, *self.difference_ci))
            gap = "{:+.1f} ({:+.1f} to {:+.1f})".format(*points)
        chance = "" if self.chance_of_better is None else f"{self.chance_of_better:.0%}"
        name = self.name + self._format_unfinished()
        return [name, str(len(self.win_rates)), steps, won, gap, chance]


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
    partial: bool = False
    """Whether it was stopped. It then holds the runs that had played all their matches."""

    def to_dict(self) -> dict[str, Any]:
        """The comparison as plain JSON data, with the learning curves."""
        return {
            **marks(partial=self.partial),
            "against": self.against,
            "matches": self.matches,
            "num_players": self.config.num_players,
            "seed": self.seed,
            "env_version": ENV_VERSION,
            "game_options": self.config.to_dict(),
            "groups": [group._to_dict() for group in self.groups],
            "settings": self.settings,
            "warnings": list(self.warnings),
        }

    def __str__(self) -> str:
        parts = [printable(self._format_method()), format_columns(*self._table())]
        if self.settings:
            names = next(iter(self.settings.values()))
            rows = [[key, *map(_format_setting, by.values())] for key, by in self.settings.items()]
            parts.append(format_columns(["settings that differ", *names], rows))
        if self.warnings:
            parts.append("\n".join(f"Warning: {printable(line)}" for line in self.warnings))
        return "\n\n".join(parts)

    def save_csv(self, path: PathLike, *, overwrite: bool = False) -> None:
        """One row for each group, unrounded."""
        rows = [
            {
                "group": as_cell_text(group.name),
                "against": as_cell_text(self.against),
                "matches": self.matches,
                "runs": len(group.win_rates),
                "steps": group.steps,
                "win_rate": group.win_rate,
                "low": group.win_rate_ci[0],
                "high": group.win_rate_ci[1],
                "difference": group.difference,
                "difference_low": group.difference_ci and group.difference_ci[0],
                "difference_high": group.difference_ci and group.difference_ci[1],
                "chance_of_better": group.chance_of_better,
                "game_options": json.dumps(self.config.to_dict()),
                **marks(partial=self.partial, unfinished=group.unfinished),
            }
            for group in self.groups
        ]
        Output(TABLE, path, overwrite).write(format_csv(rows).encode())

    def save_markdown(self, path: PathLike, *, overwrite: bool = False) -> None:
        """The table with its method, the settings that differ and the warnings."""
        text = format_markdown(*self._table(), self._notes())
        Output(TABLE, path, overwrite).write(text.encode())

    def save_latex(self, path: PathLike, *, overwrite: bool = False) -> None:
        """A `tabular`, to `\\input`. It needs no package."""
        text = format_latex(*self._table(), self._notes())
        Output(TABLE, path, overwrite).write(text.encode())

    def save_plot(self, path: PathLike, *, overwrite: bool = False) -> None:
        """The learning curves as PDF, SVG or PNG; or, where no group has any, the win rates."""
        output = figure_output(PLOT, path, overwrite)
        draw = _draw_curves if any(group._curve for group in self.groups) else _draw_win_rates
        save_figure(output, lambda figure: draw(self, figure.subplots()), (6, 3.7))

    def _table(self) -> tuple[list[str], list[list[str]]]:
        corner = "group (partial result)" if self.partial else "group"
        header = [corner, "runs", "steps", "win rate", "difference", "chance of better"]
        return header, [group._cells() for group in self.groups]

    def _format_method(self) -> str:
        return (
            f"Each run plays the same {self.matches:,} matches against {self.against}, at a table "
            f"of {format_game(self.config)}. The 95% intervals are over the seeds and the deals."
        )

    def _notes(self) -> list[str]:
        notes = [self._format_method()]
        for key, by_group in self.settings.items():
            values = (f"{name} has {_format_setting(value)}" for name, value in by_group.items())
            notes.append(f"They differ in {key}: {', '.join(values)}.")
        return notes + [f"Warning: {line}" for line in self.warnings]


def _format_setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _format_opponent(against: str, config: GameConfig) -> str:
    text = f"against {short_label(against, _PLOT_WIDTH - 10)}, {format_game(config)}"
    return textwrap.fill(text, _PLOT_WIDTH, break_on_hyphens=False)


def _label(group: GroupResult) -> str:
    mark = group._format_unfinished()
    return short_label(group.name, _PLOT_WIDTH - len(mark)) + mark


def _draw_curves(result: Comparison, axes: "Axes") -> None:
    curves = [group._curve for group in result.groups if group._curve]
    checks = list(dict.fromkeys((curve.against, curve.config) for curve in curves))
    final = str(lasting_name(result.against)), replace(result.config, reward="win")
    lines, labels = [], []
    for index, group in enumerate(result.groups):
        colour, label = f"C{index}", _label(group)
        if group._curve:
            against, config, band = group._curve
            steps, style = band.steps / 1e6, _LINES[index % len(_LINES)]
            marker = "o" if len(steps) == 1 else ""
            lines += axes.plot(steps, 100 * band.mean, color=colour, ls=style, marker=marker)
            axes.fill_between(steps, 100 * band.low, 100 * band.high, color=colour, alpha=0.2, lw=0)
            labels.append(label + f"\n{_format_opponent(against, config)}" * (len(checks) > 1))
        elif checks == [final] and not group._is_runs:
            lines.append(axes.axhline(100 * group.win_rate, color=colour, ls=":"))
            labels.append(label)
        else:
            others = f", and the others' are {_format_opponent(*checks[0])}"
            reason = "" if group._is_runs else others
            warnings.warn(f"{label} is not in the plot: it has no curve{reason}", stacklevel=1)
    # Set afterwards, since a legend drops a label that starts with _, and reads $ as a formula.
    legend = axes.legend(lines, ["."] * len(lines), loc="lower right", frameon=False)
    legend.set_in_layout(False)  # or a wide one would squeeze the plot
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    axes.set(xlabel="million steps", ylabel="% of matches won", xlim=0)
    title = _format_opponent(*checks[0]) if len(checks) == 1 else "the groups' checks differ"
    axes.set_title("partial: " * result.partial + title, parse_math=False)
    axes.grid(alpha=0.3)


def _draw_win_rates(result: Comparison, axes: "Axes") -> None:
    for place, group in enumerate(result.groups):
        axes.plot([100 * end for end in group.win_rate_ci], [place, place], color=f"C{place}")
        axes.plot(100 * group.win_rate, place, "o", color=f"C{place}")
        # Above its interval, since a long name beside the axis would squeeze the plot.
        name = axes.text(0.01, place - 0.1, _label(group), va="bottom", parse_math=False)
        name.set(transform=axes.get_yaxis_transform(), in_layout=False)
    axes.set(xlabel="% of matches won, with its 95% interval", yticks=[])
    axes.set_ylim(len(result.groups) - 0.5, -0.8)
    title = _format_opponent(result.against, result.config)
    axes.set_title("partial: " * result.partial + title, parse_math=False)
    axes.grid(alpha=0.3)


def compare(
    groups: Sequence[GroupLike] | Mapping[str, GroupLike],
    against: AgentLike = "greedy",
    config: GameConfig | None = None,
    matches: int = 4000,
    seed: int = 0,
    *,
    progress: bool = False,
    sample: bool = False,
    allow_unfinished: bool = False,
    **options: Any,
) -> Comparison:
    """Play every run of every group against copies of one opponent, on the same deals.

    A group is a folder of runs, a run, an agent, or a list of those. A dict names the groups. One
    that mixes finished and unfinished runs is refused, unless you `allow_unfinished`.
    The game is `config`, or else that of the first run, with any `options` changed.
    """
    found, seed = find_groups(groups, allow_unfinished), read_seed(seed)
    agents = [member.agent for group in found for member in group.members]
    config = choose_game([*agents, against], config, options)
    deals = deal_seeds(seed, matches, config)
    # All are loaded first, so that a mistake shows before the work.
    tables = [make_runners([agent, against], seed, config, sample) for agent in agents]
    with ProgressBar("comparing", len(tables) * len(deals) * config.num_players, progress) as bar:
        return play_all(
            (play_table(table, config, deals, seed, bar.add).deal_wins[:, 0] for table in tables),
            lambda wins, partial: _summarise(found, wins, name_of(against), config, seed, partial),
        )


def _summarise(
    groups: Sequence[Group],
    wins: Sequence[Array],
    against: str,
    config: GameConfig,
    seed: int,
    partial: bool,
) -> Comparison:
    """`wins` has each member's win rate by deal, as far as the members have played."""
    played: list[Group] = []
    results: list[GroupResult] = []
    caveats = [format_partial("runs")] if partial else []
    first = np.array(wins[: len(groups[0].members)])
    for group in groups:
        own, wins = np.array(wins[: len(group.members)]), wins[len(group.members) :]
        if not len(own):
            break
        group, curve = group._replace(members=group.members[: len(own)]), None
        try:
            curve = read_curve(group)
        except InputError as error:  # the table needs no curve
            caveats.append(f"{group.name} has no learning curve: {error}.")
        played.append(group)
        results.append(_group_result(group, curve, own, first if results else None))
    trained = {group.name: group.runs[0] for group in played if group.runs}
    differing = differing_settings(list(trained.values()))
    return Comparison(
        groups=tuple(results),
        against=against,
        config=config,
        matches=first.shape[1] * config.num_players,
        seed=seed,
        settings={
            key: dict(zip(trained, values, strict=True)) for key, values in differing.items()
        },
        warnings=(*caveats, *find_caveats(played)),
        partial=partial,
    )


def _group_result(
    group: Group, curve: Curve | None, wins: Array, first: Array | None
) -> GroupResult:
    against_first: dict[str, Any] = {}
    if first is not None:
        against_first = {
            "difference": float(wins.mean() - first.mean()),
            "difference_ci": difference_interval(wins, first),
        }
        if len(wins) > 1 or len(first) > 1:  # one pair of runs would make any lead look certain
            against_first["chance_of_better"] = chance_of_better(wins, first)
    return GroupResult(
        name=group.name,
        win_rates=tuple(wins.mean(axis=1).tolist()),
        steps=group.steps,
        win_rate=float(wins.mean()),
        win_rate_ci=group_interval(wins),
        **against_first,
        unfinished=group.unfinished,
        _curve=curve,
        _is_runs=bool(group.runs),
    )
