"""How fast `to_arrays` is, beside a replay through PettingZoo that keeps each observation."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from zwijn_agents import Record, evaluate, read_records, to_arrays


def report(name: str, work: Callable[[], object], records: list[Record]) -> None:
    seconds = []
    for _ in range(5):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    moves = sum(len(record.actions) for record in records)
    print(f"{name}: {moves / min(seconds):,.0f} moves a second, over {moves:,} moves")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "matches.jsonl")
        evaluate(["expert", "greedy"], matches=4000, record=file)
        records = list(read_records(file))
        report("from records", lambda: to_arrays(records), records)
        report("from a file", lambda: to_arrays(file), records)
    few = records[:200]
    report("PettingZoo", lambda: [env.last() for one in few for env in one.replay()], few)


if __name__ == "__main__":
    main()
