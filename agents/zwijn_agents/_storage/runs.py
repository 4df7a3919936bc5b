"""Reading a run's metrics.csv, which needs no torch."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from zwijn_agents._common.numbers import read_seed
from zwijn_agents._storage.checkpoints import SEEDS_FILE
from zwijn_agents._storage.files import MEBIBYTE, read_text
from zwijn_env import InputError
from zwijn_env._internal import shown

SETTINGS_FILE = "settings.toml"
TRAINER_FILE = "trainer.safetensors"
SUMMARY_FILE = "run.json"
METRICS_FILE = "metrics.csv"
SEEDS_FORMAT = 1
MOST_SEEDS = 1000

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


def read_seeds(value: object) -> list[int]:
    """From a list or a range, or from text such as "0-4" or "0,3,7"."""
    parts = value.split(",") if isinstance(value, str) else value
    if not hasattr(parts, "__iter__"):
        raise InputError(f"seeds must list the seeds, as range(5) or '0-4', not {shown(value)}")
    seeds: list[int] = []
    for part in parts:
        span = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(part))
        low, high = map(read_seed, span.groups() if span else (part, part))
        if low > high:
            raise InputError(f"a range of seeds starts with the lower, as 0-4, not {shown(part)}")
        if len(seeds) + high - low >= MOST_SEEDS:
            raise InputError(f"a folder holds at most {MOST_SEEDS} seeds")
        seeds += range(low, high + 1)
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds must list one or more seeds, each once, not {shown(value)}")
    return sorted(seeds)


def has_seeds(folder: Path) -> bool:
    return (folder / SEEDS_FILE).is_file()


def runs_in(folder: Path) -> dict[int, Path]:
    """Each seed's run folder."""
    file = folder / SEEDS_FILE
    text = read_text(file)
    try:
        stored = json.loads(text)
        version, seeds = stored["format"], stored["seeds"]
        if version == SEEDS_FORMAT:
            return _folders(folder, read_seeds(seeds))
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{file} is damaged ({error})") from None
    raise InputError(f"{file} has format {shown(version)}, and this release reads {SEEDS_FORMAT}")


def _folders(folder: Path, seeds: Sequence[int]) -> dict[int, Path]:
    return {seed: folder / f"seed-{seed}" for seed in seeds}
