"""Listening, until Ctrl-C."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Sequence

from werkzeug.serving import BaseWSGIServer, make_server, select_address_family

from zwijn_agents._play.match import Match
from zwijn_agents._serve.app import make_app
from zwijn_agents._serve.tables import Tables
from zwijn_env import GameConfig, InputError

_log = logging.getLogger(__name__)

_BUILT_INS = ("champion", "search", "expert", "greedy", "random")
_EVERY_ADDRESS = ("0.0.0.0", "::")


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
        Match([agent] * config.num_players, config, 0, sample).hint()
    tables = Tables(list(dict.fromkeys([*agents, *_BUILT_INS])), config, seed, sample)
    server, address = listen(tables, host, port)
    print(address, flush=True)
    if host in _EVERY_ADDRESS:
        _log.info("Where that name is not known, put this machine's address in its place.")
    _log.info("Open that address in a browser. Ctrl-C stops the server, and ends the open matches.")
    if open_browser:  # a browser in the terminal would not return
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
    server.serve_forever()


def listen(tables: Tables, host: str | None, port: int) -> tuple[BaseWSGIServer, str]:
    """A server with a thread for each request, and its address. Any `host` gets a secret."""
    secret = None if host is None else secrets.token_urlsafe(12)
    host = "127.0.0.1" if host is None else host
    app = make_app(tables, secret)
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
