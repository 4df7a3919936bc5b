"""A run's metrics, as CSV, for TensorBoard and as a picture."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from zwijn_agents._files import MEBIBYTE, read_text, write_atomically

METRICS_FILE = "metrics.csv"
CURVE_FILE = "curve.png"
COLUMNS = (
    *("steps", "seconds", "policy_loss", "value_loss", "entropy", "kl"),
    *("win_rate", "win_rate_low", "win_rate_high"),
)


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The rows of a run, without their empty cells."""
    path = folder / METRICS_FILE
    if not path.exists():
        return []
    lines = read_text(path, limit=1024 * MEBIBYTE).split("\n")[:-1]  # a kill may cut off the last
    try:
        rows = [{k: float(v) for k, v in row.items() if v} for row in csv.DictReader(lines)]
        return [row for row in rows if row and row["steps"] >= 0]
    except (KeyError, TypeError, ValueError, csv.Error):
        raise ValueError(f"{path} is not as training wrote it; move it away to go on") from None


class MetricsLog:
    """Goes on after `steps`. Later rows belong to work that no checkpoint kept, and are dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder = folder
        kept = [row for row in read_metrics(folder) if row["steps"] <= steps]
        self._checks = [row for row in kept if "win_rate" in row]
        lines = [",".join(COLUMNS) + "\n", *map(_csv_line, kept)]
        write_atomically(folder / METRICS_FILE, "".join(lines).encode())
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def add(self, row: Mapping[str, float]) -> None:
        with (self._folder / METRICS_FILE).open("a", encoding="utf-8", newline="") as file:
            file.write(_csv_line(row))
        for name, value in row.items():
            if name != "steps":
                self._board.add_scalar(name, value, int(row["steps"]))
        if "win_rate" in row:
            self._checks.append(dict(row))

    def draw_curve(self, num_players: int) -> None:
        if not self._checks:
            return
        steps, rate, low, high = (
            [row[name] * scale for row in self._checks]
            for name, scale in (("steps", 1e-6), *((name, 100) for name in COLUMNS[-3:]))
        )
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        axes.plot(steps, rate, marker=".", label="policy")
        axes.fill_between(steps, low, high, alpha=0.2, label="95% interval")
        axes.axhline(100 / num_players, color="grey", linestyle=":", label="an equal share")
        axes.set(xlabel="million steps", ylabel=f"% won against greedy, {num_players} players")
        axes.legend(loc="lower right")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        write_atomically(self._folder / CURVE_FILE, picture.getvalue())

    def close(self) -> None:
        self._board.close()


def _csv_line(row: Mapping[str, float]) -> str:
    cells = (f"{row[name]:.6g}" if name in row else "" for name in COLUMNS[1:])
    return ",".join([str(int(row["steps"])), *cells]) + "\n"
