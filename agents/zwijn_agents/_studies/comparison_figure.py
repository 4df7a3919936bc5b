"""A comparison's learning curves. They are the runs' own checks, so they cost no more matches."""

import textwrap
import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from zwijn_agents._common.text import printable
from zwijn_agents._players.game import changed_rules
from zwijn_agents._players.loading import lasting_name
from zwijn_agents._storage.figures import save_figure
from zwijn_agents._storage.files import PathLike
from zwijn_agents._studies.groups import Members
from zwijn_env import GameConfig

if TYPE_CHECKING:
    from zwijn_agents._studies.compare import Comparison
    from zwijn_agents._studies.over_seeds import Band

_LINES = ("-", "--", "-.", (0, (3, 1, 1, 1, 1, 1)))  # so that print needs no colour


def _band(group: Members) -> "Band | None":
    from zwijn_agents._studies.over_seeds import mean_curve  # SciPy is slow to import

    return mean_curve([training.checks for training in group.trainings])


def _checked_on(group: Members) -> tuple[str, GameConfig]:
    settings = group.trainings[0].settings
    return str(settings.check_against), replace(settings.tables[0], reward="win")


def curves_as_data(result: "Comparison") -> list[dict[str, Any] | None]:
    return [
        {"against": _checked_on(group)[0]} | {k: v.tolist() for k, v in band._asdict().items()}
        if (band := _band(group))
        else None
        for group in result._members
    ]


def save(result: "Comparison", path: PathLike) -> None:
    bands = [_band(group) for group in result._members]
    draw = _draw_curves if any(bands) else _draw_win_rates
    save_figure("the plot", path, lambda figure: draw(result, bands, figure.subplots()), (6, 3.7))


def _title(against: str, config: GameConfig) -> str:
    parts = f"against {printable(against)}", f"{config.num_players} players", changed_rules(config)
    return textwrap.fill(", ".join(filter(None, parts)), 60, break_on_hyphens=False)


def _draw_curves(result: "Comparison", bands: list["Band | None"], axes: Any) -> None:
    games = [_checked_on(group) for group, band in zip(result._members, bands, strict=True) if band]
    if len(set(games)) > 1:
        warnings.warn("the groups' checks differ in their opponent or their game", stacklevel=1)
    final = str(lasting_name(result.against)), replace(result.config, reward="win")
    lines, labels = [], []
    for index, (members, group) in enumerate(zip(result._members, result.groups, strict=True)):
        colour, label = f"C{index}", printable(group.name)
        if band := bands[index]:
            steps, style = band.steps / 1e6, _LINES[index % len(_LINES)]
            marker = "o" if len(steps) == 1 else ""
            lines += axes.plot(steps, 100 * band.mean, color=colour, ls=style, marker=marker)
            axes.fill_between(steps, 100 * band.low, 100 * band.high, color=colour, alpha=0.2, lw=0)
            label += f" ({_title(*_checked_on(members))})" * (len(set(games)) > 1)
        elif set(games) == {final}:
            lines.append(axes.axhline(100 * group.win_rate, color=colour, ls=":"))
        else:
            warnings.warn(
                f"{label} is not in the plot: it has no checks, and the others' are "
                f"{_title(*games[0])}",
                stacklevel=1,
            )
            continue
        labels.append(label)
    # Set afterwards, since a legend drops a label that starts with _, and reads $ as a formula.
    legend = axes.legend(lines, ["."] * len(lines), loc="lower right", frameon=False)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)
    axes.set(xlabel="million steps", ylabel="% of matches won", xlim=0)
    axes.set_title(_title(*games[0]) if len(set(games)) == 1 else "", parse_math=False)
    axes.grid(alpha=0.3)


def _draw_win_rates(result: "Comparison", _: object, axes: Any) -> None:
    for place, group in enumerate(result.groups):
        axes.plot([100 * end for end in group.win_rate_ci], [place, place], color=f"C{place}")
        axes.plot(100 * group.win_rate, place, "o", color=f"C{place}")
    names = [printable(group.name) for group in result.groups]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set(xlabel="% of matches won, with its 95% interval", ylim=(len(names) - 0.5, -0.5))
    axes.set_title(_title(result.against, result.config), parse_math=False)
    axes.grid(alpha=0.3)
