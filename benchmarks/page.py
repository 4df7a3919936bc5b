"""How long the page waits for an answer, a hint and a review. Or, with --pictures, its pictures."""

import argparse
import json
import os
import shutil
import threading
import time
from collections import defaultdict
from concurrent.futures import Executor
from typing import Any
from urllib.request import urlopen

import numpy as np

from timing import machine
from zwijn_agents._web.server import listen, start_judges
from zwijn_agents._web.tables import Tables
from zwijn_env import GameConfig


def start_server(players: int, seed: int, judges: Executor | None = None) -> str:
    tables = Tables(["champion"], GameConfig(players), seed, False)
    server, address = listen(tables, None, 0, judges)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return address


def post(url: str, **body: Any) -> Any:
    with urlopen(url, json.dumps(body).encode()) as reply:
        return json.load(reply)


def get(url: str) -> Any:
    with urlopen(url) as reply:
        return json.load(reply)


def play_a_match(address: str, players: int, seconds: dict[str, list[float]]) -> str:
    """Return its key. The person follows two hints in three, and else the last legal move."""
    key = post(f"{address}api/tables", seats=[None, *[0] * (players - 1)], options={})["key"]
    state = get(table := f"{address}api/tables/{key}")
    while state["phase"] != "over":
        version, started = state["version"], time.perf_counter()
        if state["phase"] == "person":
            best = post(f"{table}/hint", version=version)["moves"][0]
            seconds["a hint"] += [time.perf_counter() - started] * (len(state["moves"]) > 1)
            action = (best if len(seconds["a hint"]) % 3 else state["moves"][-1])["action"]
            state = post(f"{table}/move", version=version, action=action, grunts=0)
        else:
            state = post(f"{table}/advance", version=version)
            seconds["the champion's move"].append(time.perf_counter() - started)
    started, body = time.perf_counter(), {"record": get(f"{table}/record")}
    post(f"{address}api/replay", **body)
    with urlopen(f"{address}api/review", json.dumps(body).encode()) as lines:
        lines.read()
    seconds["the review of four rounds"].append(time.perf_counter() - started)
    return str(key)


def take_pictures(folder: str) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        program = os.environ.get("ZWIJN_BROWSER") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.goto(address := start_server(players=4, seed=3))
        page.get_by_role("button", name="Start the match").click()
        page.get_by_role("button", name="Hint").click()
        page.locator(".hints").wait_for()
        page.screenshot(path=f"{folder}/browser.png", animations="disabled")
        page.goto(f"{address}#review/{play_a_match(address, 2, defaultdict(list))}")
        page.locator(".graph").wait_for()
        page.screenshot(path=f"{folder}/review.png", animations="disabled")


def time_matches(matches: int, judges: Executor) -> None:
    play_a_match(address := start_server(2, 0, judges), 2, defaultdict(list))  # it may compile
    print(f"{machine()}\n\n| seconds for | players | median | slowest |\n|---|---|---|---|")
    for players in (2, 4, 6):
        seconds = defaultdict[str, list[float]](list)
        for _ in range(matches):
            play_a_match(address, players, seconds)
        for what, times in sorted(seconds.items()):
            print(f"| {what} | {players} | {np.median(times):.3f} | {max(times):.3f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", metavar="FOLDER", help="for browser.png and review.png")
    parser.add_argument("--matches", type=int, default=5, help="at each table size")
    arguments = parser.parse_args()
    if arguments.pictures:
        take_pictures(arguments.pictures)
    else:
        with start_judges() as judges:
            time_matches(arguments.matches, judges)


if __name__ == "__main__":
    main()
