"""A tournament as text, as CSV and as a heat map."""

import csv
import io
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zwijn_agents._figures import save_figure
from zwijn_agents._files import PathLike, check_output, write_atomically
from zwijn_agents._text import as_cell_text, format_columns, percent_with_interval, printable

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
