"""The routes, and who may use them."""

import logging
import secrets
from pathlib import Path
from typing import Any

from flask import Flask, Response, request
from werkzeug.exceptions import Forbidden, HTTPException, RequestEntityTooLarge

from zwijn_agents._common.errors import AgentError
from zwijn_agents._common.text import printable
from zwijn_agents._play.review import Reviewer, check_reviewable
from zwijn_agents._serve.records import MAX_UPLOAD_BYTES, read_upload, stream_review
from zwijn_agents._serve.tables import Tables
from zwijn_agents._storage.files import MEBIBYTE, parse_json
from zwijn_agents._storage.records import Record
from zwijn_agents._viewer import page
from zwijn_agents._viewer.frames import replay_frames
from zwijn_env import InputError, notation

_log = logging.getLogger(__name__)

_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # the address may hold the secret
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_TOO_LARGE = f"a file may have at most {MAX_UPLOAD_BYTES // MEBIBYTE} MiB; zwijn review takes more"


def make_app(tables: Tables, secret: str | None) -> Flask:
    """With a `secret`, all lies under /SECRET/. Without, the Host must be the loopback."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    _add_guards(app, secret)
    _add_routes(app, tables, f"/{secret}/" if secret else "/")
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
        return {"error": str(error)}, 400

    @app.errorhandler(AgentError)
    def blame(error: AgentError) -> Any:
        _log.warning(
            f"zwijn: {printable(error._without_cards)}"
        )  # the agent's own words may name its cards
        return {"error": "an agent failed to move; the terminal says why"}, 500


def _add_routes(app: Flask, tables: Tables, root: str) -> None:
    folders = [page.STATIC, Path(__file__).with_name("static")]
    offer = tables.offer() | {"upload_limit": MAX_UPLOAD_BYTES, "too_large": _TOO_LARGE}
    whole_page, table = page.make_page(folders, "app.js", offer), f"{root}api/tables/<key>"

    @app.get(root)
    def show_page() -> str:
        return whole_page

    @app.post(f"{root}api/tables")
    def open_table() -> Any:
        return {"key": tables.open(*_given("seats", "options"))}

    @app.post(f"{root}api/rules")
    def rules() -> Any:
        return {"rules": notation.rules(tables.read_game(*_given("seats", "options"))[1])}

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

    @app.post(f"{root}api/records")
    def upload() -> Any:
        return read_upload(request.get_data())

    @app.post(f"{root}api/replay")
    def replay() -> Any:
        check_reviewable(record := Record.from_dict(*_given("record")))
        return replay_frames(record)

    @app.post(f"{root}api/review")
    def review() -> Response:
        reviewer = Reviewer(Record.from_dict(*_given("record")), seed=0)
        return Response(stream_review(reviewer), mimetype="application/jsonl")


def _given(*keys: str) -> list[Any]:
    """Those values of the request's JSON object."""
    data = parse_json(request.get_data(as_text=True))
    if not isinstance(data, dict) or not data.keys() >= set(keys):
        raise InputError(f"the request must be a JSON object with {', '.join(keys)}")
    return [data[key] for key in keys]
