import os
import shutil
import threading

import pytest

from zwijn_agents._web.server import listen
from zwijn_agents._web.tables import Tables
from zwijn_env import GameConfig

AGENTS = ["greedy", "champion", "random"]
PATIENCE = 120_000  # milliseconds; a review may have to compile first
NO_BROWSER = (
    "these tests need Chromium: install it (as with `apt install chromium`), "
    "or set ZWIJN_BROWSER to the path of Chrome or Chromium"
)


@pytest.fixture
def serve():
    """Start a server of this test's own, whose first match has that seed. It has an `address`."""
    started = []

    def start(agents=AGENTS, seed=1, host=None, **options):
        tables = Tables(agents, GameConfig(**{"num_players": 2} | options), seed, sample=False)
        server, server_address = listen(tables, host, 0)
        server.address, server.tables = server_address, tables
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        started.append(server)
        return server

    yield start
    for server in started:
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    names = "chromium", "chromium-browser", "google-chrome"
    path = os.environ.get("ZWIJN_BROWSER") or next(filter(None, map(shutil.which, names)), None)
    if not path:
        pytest.skip(NO_BROWSER)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def tab(browser):
    """Open an address, with the agents moving at once. An error in the page fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    contexts, errors = [], []

    def open_tab(address, width=1280, height=900):
        contexts.append(browser.new_context(viewport={"width": width, "height": height}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script("if (location.host) sessionStorage.setItem('pace', '0')")
        page.goto(address)
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert errors == []
