"""Records that a page sends: a file of them, and one to replay or review. None is kept."""

import json
import tempfile
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from zwijn_agents._play.review import Reviewer
from zwijn_agents._storage.files import MEBIBYTE
from zwijn_agents._storage.records import read_entries
from zwijn_env import InputError

MAX_UPLOAD_BYTES = 8 * MEBIBYTE
MAX_LISTED = 1000
MAX_REVIEWS = 2  # at once; the others wait

_FAULTS_TOLD = 5
_REVIEWING = threading.Semaphore(MAX_REVIEWS)


def read_upload(data: bytes) -> dict[str, Any]:
    """The matches by their number in the file, as the commands count, and what is left out."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "records.jsonl")
        file.write_bytes(data)
        try:
            entries = list(islice(read_entries(file), MAX_LISTED + 1))
        except InputError as error:
            raise InputError(str(error).replace(str(file), "the file")) from None
    listed = list(enumerate(entries[:MAX_LISTED], start=1))
    matches = [{"number": n, "record": e.record.to_dict()} for n, e in listed if e.record]
    faults = [f"line {entry.line}: {entry.fault}" for _, entry in listed if entry.fault]
    if not matches:
        raise InputError(": ".join(["the file holds no match that can be read", *faults[:1]]))
    notes = [f"Left out: {fault}." for fault in faults[:_FAULTS_TOLD]]
    if len(faults) > _FAULTS_TOLD:
        notes.append(f"{len(faults) - _FAULTS_TOLD:,} more lines are left out.")
    if len(entries) > MAX_LISTED:
        notes.append(f"Only the first {MAX_LISTED:,} are listed. zwijn review takes any.")
    return {"matches": matches, "notes": notes}


def stream_review(reviewer: Reviewer) -> Iterator[str]:
    """JSON Lines: how many moves are done, and then the review. It stops if the page leaves."""
    with _REVIEWING:
        for done in reviewer.judge_moves():
            yield json.dumps({"done": done}) + "\n"
    yield json.dumps({"review": reviewer.result().to_dict()}) + "\n"
