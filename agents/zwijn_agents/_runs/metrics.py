"""A run's metrics, as CSV, for TensorBoard and as a picture. None of them may end the run."""

import contextlib
import csv
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from zwijn_agents._runs.folder import METRICS_FILE, set_aside
from zwijn_agents._storage.figures import draw_figure
from zwijn_agents._storage.files import write_atomically
from zwijn_agents._storage.runs import COLUMNS, as_numbers, read_cells
from zwijn_env import InputError

CURVE_FILE = "curve.png"
_UNWRITTEN_FILE = "metrics-unwritten.csv"


class MetricsLog:
    """Goes on after `steps`. Later rows belong to work that no checkpoint kept, and are dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder, self._failed = folder, set[str]()
        self._header, rows, self._path = (
            list(COLUMNS),
            list[dict[str, str]](),
            folder / METRICS_FILE,
        )
        try:
            self._header, rows = read_cells(self._path)
        except InputError:
            self._path = folder / _UNWRITTEN_FILE  # unless the user's file is safe
            with self._optional(METRICS_FILE):
                set_aside(folder / METRICS_FILE, "is not as training wrote it")
                self._path = folder / METRICS_FILE
        kept = [row for row in rows if float(row["steps"]) <= steps]
        self._checks = [as_numbers(row) for row in kept if all(row.get(n) for n in COLUMNS[-3:])]
        self._unwritten, self._has_begun = self._csv(kept), False
        self._write_csv()
        self._board: SummaryWriter | None = None
        with self._optional("tensorboard"):
            self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=steps + 1)

    def add(self, row: Mapping[str, float]) -> None:
        cells = {name: f"{row[name]:.6g}" for name in COLUMNS if name in row}
        self._unwritten += self._csv([cells | {"steps": str(int(row["steps"]))}])
        self._write_csv()
        if self._board and "tensorboard" not in self._failed:
            with self._optional("tensorboard"):
                for name in row.keys() - {"steps"}:
                    self._board.add_scalar(name, row[name], int(row["steps"]))
                self._board.flush()
        if "win_rate" in row:
            self._checks.append(dict(row))

    def draw_curve(self, num_players: int, opponent: str) -> None:
        if not self._checks:
            return
        steps, rate, low, high = (
            [row[name] * scale for row in self._checks]
            for name, scale in (("steps", 1e-6), *((name, 100) for name in COLUMNS[-3:]))
        )

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            axes.plot(steps, rate, marker=".", label="policy")
            axes.fill_between(steps, low, high, alpha=0.2, label="95% interval")
            axes.axhline(100 / num_players, color="grey", linestyle=":", label="an equal share")
            axes.set(xlabel="million steps", ylabel="% won")
            axes.set_title(f"against {opponent}, {num_players} players", parse_math=False)
            axes.legend(loc="lower right")

        with self._optional(CURVE_FILE):
            write_atomically(self._folder / CURVE_FILE, draw_figure(draw, (7, 4)))

    def close(self) -> None:
        self._write_csv()
        if self._unwritten:
            with self._optional(_UNWRITTEN_FILE):
                write_atomically(self._folder / _UNWRITTEN_FILE, self._with_header())
        if self._board:
            with self._optional("tensorboard"):
                self._board.close()

    def _csv(self, rows: Sequence[Mapping[str, str]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._header, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="surrogateescape")

    def _with_header(self) -> bytes:
        return self._csv([{name: name for name in self._header}]) + self._unwritten

    def _write_csv(self) -> None:
        """What cannot be written now, as while a spreadsheet has the file open, waits."""
        with self._optional(METRICS_FILE):
            if not (self._has_begun and self._path.exists()):
                write_atomically(self._path, self._with_header())
            elif self._unwritten:
                with self._path.open("ab") as file:
                    file.write(self._unwritten)
            self._has_begun, self._unwritten = True, b""

    @contextlib.contextmanager
    def _optional(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if name not in self._failed:
                self._failed.add(name)
                warnings.warn(
                    f"cannot write {self._folder / name}, and training goes on: {error}",
                    stacklevel=1,
                )
