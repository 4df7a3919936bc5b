"""How long the page waits for the champion's answer to a move. Or, with --picture, its picture."""

import argparse
import json
import os
import shutil
import threading
import time
from typing import Any
from urllib.request import urlopen

import numpy as np

from zwijn_agents._web.server import listen
from zwijn_agents._web.tables import Tables
from zwijn_env import GameConfig


def start_server(players: int, seed: int) -> str:
    server, address = listen(Tables(["champion"], GameConfig(players), seed, False), None, 0)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return address


def post(url: str, **body: Any) -> Any:
    with urlopen(url, json.dumps(body).encode()) as reply:
        return json.load(reply)


def time_a_match(address: str) -> list[float]:
    """Seconds from sending each move until the champion's next one is known."""
    key = post(f"{address}api/tables", seats=[None, 0], options={})["key"]
    table, seconds = f"{address}api/tables/{key}", []
    with urlopen(table) as reply:
        state = json.load(reply)
    while state["phase"] != "over":
        started, is_own = time.perf_counter(), state["phase"] == "person"
        if is_own:
            action = state["moves"][-1]["action"]
            state = post(f"{table}/move", version=state["version"], action=action, grunts=0)
        if not is_own or state["phase"] == "agent":
            state = post(f"{table}/advance", version=state["version"])
        seconds += [time.perf_counter() - started] * is_own
    return seconds


def take_picture(path: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        program = os.environ.get("ZWIJN_BROWSER") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1200, "height": 730})
        page.goto(start_server(players=4, seed=3))
        page.get_by_role("button", name="Start the match").click()
        for _ in range(2):
            page.locator(".hand .fits").first.click()
        page.screenshot(path=path, animations="disabled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", metavar="FILE")
    if picture := parser.parse_args().picture:
        take_picture(picture)
        return
    address = start_server(players=2, seed=0)
    time_a_match(address)  # it may compile
    times = 1000 * np.concatenate([time_a_match(address) for _ in range(10)])
    median, slow = np.percentile(times, [50, 99])
    print(
        f"{len(times)} moves: median {median:.1f} ms, 99% within {slow:.1f}, all {times.max():.1f}"
    )


if __name__ == "__main__":
    main()
