"""The local server: listening, who may ask, and the routes."""

import contextlib
import io
import json
import logging
import secrets
import socket
import threading
import webbrowser
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from itertools import islice
from typing import Any

from flask import Flask, Response, request
from loky.process_executor import ShutdownExecutorError
from werkzeug.exceptions import Forbidden, HTTPException, NotFound, RequestEntityTooLarge
from werkzeug.serving import BaseWSGIServer, make_server, select_address_family

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.signals import signals_blocked
from zwijn_agents._common.text import printable
from zwijn_agents._play.match import Match
from zwijn_agents._play.review import Reviewer, check_reviewable
from zwijn_agents._players import workers
from zwijn_agents._storage.files import MEBIBYTE, decode, parse_json
from zwijn_agents._storage.records import Record, read_entries
from zwijn_agents._web.form import Form
from zwijn_agents._web.page import app_page, replay_frames, review_frames
from zwijn_agents._web.tables import Tables
from zwijn_env import GameConfig, InputError

_log = logging.getLogger(__name__)

MAX_UPLOAD_BYTES = 8 * MEBIBYTE
MAX_LISTED, MAX_FILES = 1000, 8

_FAULTS_TOLD = 5
_REVIEWING = threading.Semaphore(2)  # at once; the others wait
_MOST_JUDGES = 4  # processes; more would wait for the fifth of a review that the server does
_BUILT_INS = ("champion", "search", "expert", "greedy", "random")
_EVERY_ADDRESS = ("0.0.0.0", "::")
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # the address may hold the secret
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_TOO_LARGE = f"a file may have at most {MAX_UPLOAD_BYTES // MEBIBYTE} MiB; zwijn review takes more"


def serve(
    agents: Sequence[str],
    config: GameConfig,
    *,
    host: str | None,
    port: int,
    seed: int | None,
    sample: bool,
    open_browser: bool,
) -> None:
    for agent in agents or _BUILT_INS[:1]:  # a wrong name is found now, and the kernels compile
        _warm_up(agent, config, sample)
    tables = Tables(list(dict.fromkeys([*agents, *_BUILT_INS])), config, seed, sample)
    with start_judges() as judges:
        server, address = listen(tables, host, port, judges)
        print(address, flush=True)
        if host in _EVERY_ADDRESS:
            _log.info("Where that name is not known, put this machine's address in its place.")
        _log.info("Open that address in a browser. Ctrl-C stops the server, and ends open matches.")
        if open_browser:  # a browser in the terminal would not return
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.serve_forever()


@contextlib.contextmanager
def start_judges() -> Iterator[Executor]:
    """Processes that share a review. They get ready now, while the first match is played."""
    count = min(workers.loky.cpu_count(), _MOST_JUDGES)
    with workers.pool(count, finish=False) as judges:
        with signals_blocked():  # Ctrl-C is for this process to deal with
            for _ in range(count):
                judges.submit(_warm_up, "champion", GameConfig())
        yield judges


def _warm_up(agent: str, config: GameConfig, sample: bool = False) -> None:
    Match([agent] * config.num_players, config, 0, sample).hint()


def listen(
    tables: Tables, host: str | None, port: int, judges: Executor | None = None
) -> tuple[BaseWSGIServer, str]:
    """A server with a thread for each request, and its address. Any `host` gets a secret."""
    secret = None if host is None else secrets.token_urlsafe(12)
    host = "127.0.0.1" if host is None else host
    app = make_app(tables, secret, judges)
    try:  # given no socket, Werkzeug would print its own advice and exit
        bound = socket.create_server((host, port), family=select_address_family(host, port))
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", error)
        advice = "--port 0 picks a free port, and --host takes an address of this machine"
        raise InputError(f"cannot listen on {host!r}, port {port} ({cause}); {advice}") from None
    with bound:
        server = make_server(host, port, app, threaded=True, fd=bound.fileno())
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # not a line for each request
    name = socket.gethostname() if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    return server, f"http://{name}:{server.port}/{f'{secret}/' if secret else ''}"


def make_app(tables: Tables, secret: str | None, judges: Executor | None = None) -> Flask:
    """With a `secret`, all lies under /SECRET/. Without, the Host must be the loopback."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    _add_guards(app, secret)
    _add_routes(app, tables, f"/{secret}/" if secret else "/", judges)
    return app


def _add_guards(app: Flask, secret: str | None) -> None:
    @app.before_request
    def refuse_strangers() -> None:
        if secret is None and request.host.partition(":")[0].lower() not in _LOOPBACK_NAMES:
            raise Forbidden("open the address that zwijn serve printed")
        if secret and not secrets.compare_digest(
            request.path.split("/")[1].encode(), secret.encode()
        ):
            raise Forbidden("open the whole address that zwijn serve printed")
        if request.origin not in (None, f"http://{request.host}"):
            raise Forbidden("another site may not use this server")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Any:
        is_large = isinstance(error, RequestEntityTooLarge)
        return {"error": _TOO_LARGE if is_large else error.description}, error.code

    @app.errorhandler(InputError)
    def explain(error: InputError) -> Any:
        return {"error": str(error), "field": getattr(error, "field", None)}, 400

    @app.errorhandler(AgentError)
    def blame(error: AgentError) -> Any:
        # Not to the page, since the agent's own words may name its cards.
        _log.warning(f"zwijn: {printable(error._without_cards)}")
        return {"error": "an agent failed to move; the terminal says why"}, 500


def _add_routes(app: Flask, tables: Tables, root: str, judges: Executor | None) -> None:
    offer = tables.form.offer() | {"upload_limit": MAX_UPLOAD_BYTES, "too_large": _TOO_LARGE}
    files: deque[dict[str, Any]] = deque(maxlen=MAX_FILES)  # so that a reload finds them again
    whole_page, table = app_page(offer), f"{root}api/tables/<key>"

    @app.get(root)
    def show_page() -> str:
        return whole_page

    @app.post(f"{root}api/tables")
    def open_table() -> Any:
        return {"key": tables.open(*_given("seats", "options"))}

    @app.post(f"{root}api/play-on")
    def play_on() -> Any:
        return {"key": tables.play_on(_given_record(), *_given("made", "seat", "opponent"))}

    @app.post(f"{root}api/form")
    def check_form() -> Any:
        return tables.form.describe(*_given("seats", "options"))

    @app.get(table)
    def look(key: str) -> Any:
        return tables.find(key).state

    @app.delete(table)
    def leave(key: str) -> Any:
        tables.close(key)
        return {}

    @app.post(f"{table}/move")
    def move(key: str) -> Any:
        tables.find(key).move(*_given("version", "action", "grunts"))
        return look(key)

    @app.post(f"{table}/advance")
    def advance(key: str) -> Any:
        tables.find(key).advance(*_given("version"))
        return look(key)

    @app.post(f"{table}/explain")
    def explain(key: str) -> Any:
        return {"reason": tables.find(key).explain(*_given("version", "cards"))}

    @app.post(f"{table}/hint")
    def hint(key: str) -> Any:
        return tables.find(key).hint(*_given("version"))

    @app.get(f"{table}/record")
    def record(key: str) -> Any:
        return tables.find(key).record()

    @app.post(f"{root}api/files")
    def upload() -> Any:
        found = _read_upload(request.get_data(), tables.form)
        files.append(
            found | {"key": (key := secrets.token_urlsafe(12)), "name": request.args["name"]}
        )
        return {"key": key}

    @app.get(f"{root}api/files/<key>")
    def find_file(key: str) -> Any:
        for file in list(files):
            if file["key"] == key:
                return file
        raise NotFound("the server no longer has that file; choose it again")

    @app.post(f"{root}api/replay")
    def replay() -> Any:
        return replay_frames(record := _given_record(), tables.form.names(record.players))

    @app.post(f"{root}api/review")
    def review() -> Response:
        reviewer = Reviewer(record := _given_record(), seed=0)
        lines = _stream_review(reviewer, tables.form.names(record.players), judges)
        return Response(lines, mimetype="application/jsonl")


def _given(*keys: str) -> list[Any]:
    """Those values of the request's JSON object."""
    data = parse_json(request.get_data(as_text=True))
    if not isinstance(data, dict) or not data.keys() >= set(keys):
        raise InputError(f"the request must be a JSON object with {', '.join(keys)}")
    return [data[key] for key in keys]


def _given_record() -> Record:
    check_reviewable(record := Record.from_dict(*_given("record")))
    return record


def _read_upload(data: bytes, form: Form) -> dict[str, Any]:
    """The matches by their number in the file, as the commands count, and what is left out."""
    file = decode(io.BufferedReader(io.BytesIO(data)))
    entries = list(islice(read_entries(file), MAX_LISTED + 1))
    listed = list(enumerate(entries[:MAX_LISTED], start=1))
    matches = [
        {"number": number, "names": form.names(record.players), "record": record.to_dict()}
        for number, (_, record, _) in listed
        if record
    ]
    faults = [f"line {entry.line}: {entry.fault}" for _, entry in listed if entry.fault]
    if not matches:
        raise InputError(f"the file holds no match: {faults[0] if faults else 'it is empty'}")
    notes = [f"Left out: {fault}." for fault in faults[:_FAULTS_TOLD]]
    if len(faults) > _FAULTS_TOLD:
        notes.append(f"{len(faults) - _FAULTS_TOLD:,} more lines are left out.")
    if len(entries) > MAX_LISTED:
        notes.append(f"Only the first {MAX_LISTED:,} are listed. zwijn review takes any.")
    players = list(dict.fromkeys(name for _, e in listed if e.record for name in e.record.players))
    short = dict(zip(players, form.short_names(players), strict=True))
    return {"players": short, "matches": matches, "notes": notes}


def _stream_review(reviewer: Reviewer, names: list[str], judges: Executor | None) -> Iterator[str]:
    """JSON Lines: how many moves are done, and then the review. It stops if the page leaves."""
    with _REVIEWING, contextlib.suppress(ShutdownExecutorError):  # the server is being stopped
        for done in reviewer.judge_moves(judges):
            yield json.dumps({"done": done}) + "\n"
        yield json.dumps({"review": review_frames(reviewer.result(), names)}) + "\n"
