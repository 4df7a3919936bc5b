"""A run's metrics, as CSV, for TensorBoard and as a picture. None of them may end the run."""

import contextlib
import csv
import io
import os
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter

from zwijn_agents._storage.figures import draw_figure
from zwijn_agents._storage.files import write_atomically
from zwijn_agents._storage.runs import (
    BOARD_FOLDER,
    COLUMNS,
    METRICS_FILE,
    WIN_RATE_COLUMNS,
    as_numbers,
    read_metric_cells,
    set_aside,
)
from zwijn_env import InputError

_CURVE_FILE = "curve.png"
_UNWRITTEN_FILE = "metrics-unwritten.csv"


class MetricsLog:
    """Goes on after `steps`. Later rows belong to work that no checkpoint kept, and are dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder, self._file, self._failed = folder, folder / METRICS_FILE, set[str]()
        self._header, rows = list(COLUMNS), list[dict[str, str]]()
        if self._file.exists():
            try:
                self._header, rows = read_metric_cells(self._file)
            except InputError:
                set_aside(self._file, "is not as training wrote it")
        self._rows = [row for row in rows if as_numbers(row)["steps"] <= steps]
        self._written: int | None = None  # how many of the rows the file has, under this header
        self._write_csv()
        # TensorBoard's own writer has a thread, whose errors nobody can catch.
        self._board: Any = None
        with self._optional(BOARD_FOLDER):
            (folder / BOARD_FOLDER).mkdir(exist_ok=True)
            name = f"events.out.tfevents.{time.time():.6f}.{os.getpid()}"
            self._board = RecordWriter((folder / BOARD_FOLDER / name).open("wb"))
        self._send(file_version="brain.Event:2")
        self._send(step=steps + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, row: Mapping[str, float]) -> None:
        steps = int(row["steps"])
        if new := [name for name in row if name not in self._header]:
            self._header, self._written = self._header + new, None
        self._rows.append({name: f"{row[name]:.6g}" for name in row} | {"steps": str(steps)})
        self._write_csv()
        scalars = [{"tag": name, "simple_value": row[name]} for name in row if name != "steps"]
        self._send(step=steps, summary={"value": scalars})

    def draw_curve(self, num_players: int, opponent: str) -> None:
        checks = [as_numbers(row) for row in self._rows if row.get("win_rate")]
        steps = [row["steps"] / 1e6 for row in checks]
        rate, low, high = ([100 * row[name] for row in checks] for name in WIN_RATE_COLUMNS)

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            axes.plot(steps, rate, marker=".", label="policy")
            axes.fill_between(steps, low, high, alpha=0.2, label="95% interval")
            axes.axhline(100 / num_players, color="grey", linestyle=":", label="an equal share")
            axes.set(xlabel="million steps", ylabel="% won")
            axes.set_title(f"against {opponent}, {num_players} players", parse_math=False)
            axes.legend(loc="lower right")

        if checks:
            with self._optional(_CURVE_FILE):
                write_atomically(self._folder / _CURVE_FILE, draw_figure(draw, (7, 4)))

    def close(self) -> None:
        self._write_csv()
        if self._rows and self._written != len(self._rows):
            with self._optional(_UNWRITTEN_FILE):
                write_atomically(self._folder / _UNWRITTEN_FILE, self._whole_csv())
        if self._board:
            with self._optional(BOARD_FOLDER):
                self._board.close()

    def _send(self, **event: Any) -> None:
        if self._board:
            with self._optional(BOARD_FOLDER):
                self._board.write(Event(wall_time=time.time(), **event).SerializeToString())
                self._board.flush()

    def _csv(self, rows: Sequence[Mapping[str, str]]) -> bytes:
        text = io.StringIO()
        csv.DictWriter(text, self._header, lineterminator="\n").writerows(rows)
        return text.getvalue().encode(errors="surrogateescape")

    def _whole_csv(self) -> bytes:
        return self._csv([{name: name for name in self._header}, *self._rows])

    def _write_csv(self) -> None:
        """What cannot be written now, as while a spreadsheet has the file open, waits."""
        with self._optional(METRICS_FILE):
            written, self._written = self._written, None  # a write may fail halfway
            if written is None or not self._file.exists():
                write_atomically(self._file, self._whole_csv())
            else:
                with self._file.open("ab") as file:
                    file.write(self._csv(self._rows[written:]))
            self._written = len(self._rows)

    @contextlib.contextmanager
    def _optional(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if name not in self._failed:
                self._failed.add(name)
                message = f"cannot write {self._folder / name}, and training goes on: {error}"
                warnings.warn(message, stacklevel=1)
