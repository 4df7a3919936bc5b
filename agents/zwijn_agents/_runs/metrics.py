"""A run's metrics, as CSV, for TensorBoard and as a picture."""

import csv
import io
import os
import time
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from zwijn_agents._files import MEBIBYTE, read_text, write_atomically
from zwijn_env import InputError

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
        raise InputError(f"{path} is not as training wrote it; move it away to go on") from None


class MetricsLog:
    """Goes on after `steps`. Later rows belong to work that no checkpoint kept, and are dropped."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._folder = folder
        kept = [row for row in read_metrics(folder) if row["steps"] <= steps]
        self._checks = [row for row in kept if "win_rate" in row]
        lines = [",".join(COLUMNS) + "\n", *map(_csv_line, kept)]
        write_atomically(folder / METRICS_FILE, "".join(lines).encode())
        # One event file, written here and now: TensorBoard's own writer fails in another thread.
        name = f"events.out.tfevents.{time.time_ns() // 10**9}.{steps}.{os.getpid()}"
        self._events = folder / "tensorboard" / name
        self._events.parent.mkdir(exist_ok=True)
        start = SessionLog(status=SessionLog.START)  # hides what earlier files logged from here on
        self._add_event(Event(file_version="brain.Event:2"))
        self._add_event(Event(step=steps + 1, session_log=start))

    def add(self, row: Mapping[str, float]) -> None:
        _append(self._folder / METRICS_FILE, _csv_line(row).encode())
        values = [Summary.Value(tag=k, simple_value=v) for k, v in row.items() if k != "steps"]
        self._add_event(Event(step=int(row["steps"]), summary=Summary(value=values)))
        if "win_rate" in row:
            self._checks.append(dict(row))

    def draw_curve(self, num_players: int, opponent: str) -> None:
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
        axes.set(xlabel="million steps", ylabel="% won")
        axes.set_title(f"against {opponent}, {num_players} players", parse_math=False)
        axes.legend(loc="lower right")
        picture = io.BytesIO()
        figure.savefig(picture, format="png", dpi=110)
        write_atomically(self._folder / CURVE_FILE, picture.getvalue())

    def _add_event(self, event: Event) -> None:
        event.wall_time, record = time.time(), io.BytesIO()
        RecordWriter(record).write(event.SerializeToString())
        _append(self._events, record.getvalue())


def _append(path: Path, data: bytes) -> None:
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _csv_line(row: Mapping[str, float]) -> str:
    cells = (f"{row[name]:.6g}" if name in row else "" for name in COLUMNS[1:])
    return ",".join([str(int(row["steps"])), *cells]) + "\n"
