"""A tournament's folder, which keeps its tables and their results as they come.

docs/reference/formats.md describes it.
"""

import contextlib
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from zwijn_agents._common.text import printable
from zwijn_agents._evaluation.tables import Played, Table, Terms
from zwijn_agents._players.loading import AgentLike, agent_file, lasting_name, sb3_files
from zwijn_agents._players.programs import command_of
from zwijn_agents._storage.checkpoints import POLICY_FILE
from zwijn_agents._storage.files import PathLike, open_text, read_path, write_atomically
from zwijn_agents._storage.runs import check_unused, lock
from zwijn_env import ENV_VERSION, InputError
from zwijn_env._internal import shown

LEAGUE_FORMAT = 1
RESULTS_FILE, FORFEITS_FILE, LOGS_FOLDER = "results.jsonl", "forfeits.jsonl", "logs"

_LOGS = (".log", ".txt", ".csv", ".jsonl")  # arguments of a program that it may write to


def version_of(agent: AgentLike) -> str:
    """It changes with the agent's files. A live agent has no files, and so no version."""
    if not isinstance(agent, str | os.PathLike):
        return ""
    name = str(lasting_name(agent))
    if words := command_of(name):
        paths = [Path(w) for w in words if not w.lower().endswith(_LOGS)]
    elif file := agent_file(name):
        paths = [file[0]]
    else:
        module = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None) or ""
        paths = [*sb3_files(name), Path(name), Path(name, POLICY_FILE), Path(module)]
    files = [path.read_bytes() for path in paths if os.path.isfile(path)]
    return hashlib.sha256(b"".join(files) or os.fsencode(name)).hexdigest()[:16]


class League:
    """`tables` and `results` hold what is stored of these agents, as their files are now."""

    def __init__(self, folder: Path | None, terms: Terms, agents: Mapping[str, AgentLike]) -> None:
        self._folder, self._agents = folder, agents
        self._versions = {name: version_of(a) if folder else "" for name, a in agents.items()}
        self.tables: list[Table] = []
        self.results: dict[Table, Played] = {}
        self.next_number = 0
        clock = terms.clock._asdict() if terms.clock else None
        self._header = {"format": LEAGUE_FORMAT, "env_version": ENV_VERSION} | terms._asdict()
        self._header |= {"config": terms.config.to_dict(), "clock": clock}
        if folder and (folder / RESULTS_FILE).exists():
            self._read(folder / RESULTS_FILE)
        elif folder:
            write_atomically(folder / RESULTS_FILE, f"{json.dumps(self._header)}\n".encode())

    def plan(self, tables: Sequence[Table]) -> None:
        self._append(map(self._line, tables))
        self.tables += tables

    def add(self, table: Table, played: Played) -> None:
        for name in table.names if self._folder else ():
            if version_of(self._agents[name]) != self._versions[name]:
                raise InputError(f"{name} has changed meanwhile; give the same command again")
        self._append([self._line(table) | played._asdict()])
        self.results[table] = played

    def write_forfeits(self, forfeits: Sequence[Mapping[str, Any]]) -> None:
        """Their matches as records, and a log for each agent."""
        assert self._folder
        logs: dict[str, list[str]] = {}
        for number, forfeit in enumerate(forfeits, start=1):
            errors = "".join(f"\n    {printable(line)}" for line in forfeit["errors"].splitlines())
            logs.setdefault(forfeit["name"], []).append(
                f"Match {number} of {FORFEITS_FILE}, move {forfeit['move']}: it "
                f"{printable(forfeit['reason'])}\nThe position: {json.dumps(forfeit['position'])}"
                f"{errors and f'{os.linesep}Its standard error:{errors}'}\n\n"
            )
        records = "".join(f"{json.dumps(forfeit['record'])}\n" for forfeit in forfeits)
        files = {FORFEITS_FILE: records} if forfeits else {}
        files |= {f"{LOGS_FOLDER}/{_log_name(name)}": "".join(log) for name, log in logs.items()}
        for name in (FORFEITS_FILE, *(f"{LOGS_FOLDER}/{_log_name(n)}" for n in self._versions)):
            (self._folder / name).unlink(missing_ok=True)
        for name, text in files.items():
            write_atomically(self._folder / name, text.encode(errors="backslashreplace"))

    def _line(self, table: Table) -> dict[str, Any]:
        return table._asdict() | {"versions": [self._versions[name] for name in table.names]}

    def _append(self, lines: Iterable[Mapping[str, Any]]) -> None:
        if self._folder:  # the first line end closes any line that a kill has cut off
            with (self._folder / RESULTS_FILE).open("a", encoding="ascii") as file:
                file.write("".join(f"\n{json.dumps(line)}" for line in lines))
                file.flush()
                os.fsync(file.fileno())

    def _read(self, path: Path) -> None:
        with open_text(path) as file:
            header, *lines = [*_objects(file)] or [{}]
        if (version := header.get("format")) != LEAGUE_FORMAT:
            raise InputError(
                f"{path} has format {shown(version)}, and this release reads {LEAGUE_FORMAT}"
            )
        for key, value in self._header.items():
            if header.get(key) != value:
                raise InputError(
                    f"{path.parent} was played with the {key} {header.get(key)}, and not {value}; "
                    "give the same flags again, or another folder"
                )
        for line in lines:
            table = Table(tuple(line["names"]), line["number"], line["matches"])
            self.next_number = max(self.next_number, table.number + 1)
            if "" in line["versions"] or line["versions"] != [
                *map(self._versions.get, table.names)
            ]:
                continue
            if "wins" in line:
                self.results[table] = Played(*(line[key] for key in Played._fields))
            else:
                self.tables.append(table)


@contextlib.contextmanager
def league_folder(out: PathLike | None) -> Iterator[Path | None]:
    """Locked. It must be new, empty or a tournament's."""
    if out is None:
        yield None
        return
    if not ((folder := read_path("out", out)) / RESULTS_FILE).is_file():
        check_unused(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with lock(folder):
        yield folder.absolute()


def _objects(lines: Iterable[str]) -> Iterator[dict[str, Any]]:
    """A line that was cut off is left out, so its table is played again."""
    for line in lines:
        with contextlib.suppress(ValueError):
            if isinstance(found := json.loads(line), dict):
                yield found


def _log_name(name: str) -> str:
    """Different for each name, also on a disk that ignores letter case."""
    words = re.sub(r"[^\w.-]+", "_", name, flags=re.ASCII).strip("._")[-60:]
    return f"{words}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}.log"
