"""Reading a run's metrics.csv, which needs no torch."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from zwijn_agents._files import MEBIBYTE, read_text
from zwijn_agents._runs.folder import METRICS_FILE
from zwijn_env import InputError

COLUMNS = (
    *("steps", "seconds", "policy_loss", "value_loss", "entropy", "kl"),
    *("win_rate", "win_rate_low", "win_rate_high"),
)


def read_metrics(folder: Path) -> list[dict[str, float]]:
    """The rows of a run, without their empty cells and without any column that the user added."""
    return [as_numbers(row) for row in read_cells(folder / METRICS_FILE)[1]]


def as_numbers(row: Mapping[str, str]) -> dict[str, float]:
    return {name: float(row[name]) for name in COLUMNS if row.get(name)}


def read_cells(path: Path) -> tuple[list[str], list[dict[str, str]]]:
    """The header and the rows."""
    if not path.exists():
        return list(COLUMNS), []
    text = read_text(path, limit=1024 * MEBIBYTE)
    try:
        reader = csv.DictReader(io.StringIO(text))
        rows, header = [row for row in reader if any(row.values())], list(reader.fieldnames or ())
        if rows and not text.endswith("\n") and rows[-1].get(COLUMNS[-1]) is None:
            rows.pop()  # a kill has cut it off
        is_whole = set(COLUMNS) <= set(header) and len(set(header)) == len(header)
        if is_whole and all(None not in row and as_numbers(row)["steps"] >= 0 for row in rows):
            return header, rows
    except (KeyError, ValueError, csv.Error):
        pass
    raise InputError(f"{path} is not as training wrote it")
