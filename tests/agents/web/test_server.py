"""What the server answers, and to whom."""

import gzip
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.request import urlopen

import numpy as np
import pytest

from zwijn_agents import Record, judge_move, load_agent, train
from zwijn_agents._cli.main import main
from zwijn_agents._play.match import Match
from zwijn_agents._web import server, tables
from zwijn_agents._web.page import short_names
from zwijn_agents._web.server import make_app
from zwijn_agents._web.tables import OpenTable, Tables
from zwijn_env import CARDS, GameConfig, redeal
from zwijn_env._internal import PENALTIES

SEED = 987654321987


def client(agents=("greedy",), secret=None, seed=SEED):
    return make_app(Tables(agents, GameConfig(num_players=2), seed, False), secret).test_client()


def open_table(page, seats=(None, 0), **options):
    reply = page.post("/api/tables", json={"seats": seats, "options": options})
    return f"/api/tables/{reply.json['key']}"


def play_on(page, table, state, grunts=0):
    """One step: the person's last legal move, or whatever else is due."""
    if state["phase"] != "person":
        return page.post(f"{table}/advance", json={"version": state["version"]})
    move = {"version": state["version"], "action": state["moves"][-1]["action"], "grunts": grunts}
    return page.post(f"{table}/move", json=move)


def play_until(page, table, phase):
    state = page.get(table).json
    while state["phase"] != phase:
        state = play_on(page, table, state).json
    return state


@pytest.mark.parametrize(("players", "grunt"), [(2, "manual"), (4, "auto")])
def test_no_reply_depends_on_a_hidden_card(players, grunt):
    """A twin table gets the same history, and then other hidden cards and another seed."""
    config = GameConfig(num_players=players, grunt=grunt, rounds=2, max_turns=30)
    table = OpenTable(
        match := Match([None] + ["greedy"] * (players - 1), config, SEED, False), match.names
    )
    compared = 0
    while (state := table.state)["phase"] != "over":
        twin = Match([None] + ["greedy"] * (players - 1), config, 1, False)
        position = match._batch.get_position(0)
        other = redeal(position, 0, seed=state["version"])
        twin._arrive(twin._batch.reset(positions=[other]))
        twin_table = OpenTable(twin, twin.names)
        twin_table._result = table._result
        told = twin_table._describe()
        history = (
            "version",
            "log",
            "new_cards",
            "rounds",
        )  # told by the person's views; see the next test
        assert {key for key in state if state[key] != told[key]} <= set(history)
        compared += other["hands"] != position["hands"]
        if state["phase"] == "person":
            assert table.hint(state["version"]) == twin_table.hint(told["version"])
            cards = [10, "dung"]
            assert table.explain(state["version"], cards) == twin_table.explain(
                told["version"], cards
            )
            table.move(state["version"], state["moves"][-1]["action"], 0)
        else:
            table.advance(state["version"])
    assert compared > 20


def test_no_reply_names_the_seed_or_a_card_that_another_drew_before_the_end():
    page = client()
    table = open_table(page, rounds=2)
    replies, state = [page.get("/").text], page.get(table).json
    while state["phase"] != "over":
        assert page.get(f"{table}/record").status_code == 409
        assert state["table"]["seats"][1]["hand"] is None
        got = [line for line in state["log"] if line.startswith("You got")]
        mine = [
            line for line in state["log"] if line.startswith("you drew") or "you a dung" in line
        ]
        assert len(got) <= len(mine)
        replies += [json.dumps(state), page.post(f"{table}/hint", json=state).text]
        state = play_on(page, table, state).json
    assert not any(str(SEED) in reply for reply in replies)
    record = Record.from_dict(page.get(f"{table}/record").json)
    assert (record.seed, record.players, record.over) == (SEED, ("you", "greedy"), True)


def test_a_spectator_sees_no_hand_until_the_match_is_over():
    page = client()
    table = open_table(page, seats=(0, 0, 0))
    assert [seat["hand"] for seat in page.get(table).json["table"]["seats"]] == [None] * 3
    play_until(page, table, "over")
    replay = page.post("/api/replay", json={"record": page.get(f"{table}/record").json}).json
    assert [len(seat["hand"]) for seat in replay["steps"][0]["table"]["seats"]] == [7] * 3
    assert sum(step["result"] is not None for step in replay["steps"]) == 4


def test_a_change_happens_once_and_an_illegal_one_not_at_all():
    page = client()
    table = open_table(page)
    state = play_until(page, table, "person")
    illegal = page.post(
        f"{table}/move", json={"version": state["version"], "action": 275, "grunts": 0}
    )
    assert (illegal.status_code, page.get(table).json) == (400, state)
    assert "grunt" in illegal.json["error"]
    assert [play_on(page, table, state).status_code for _ in range(2)] == [200, 409]
    assert page.get(table).json["version"] == state["version"] + 1


def test_a_rounds_end_waits_for_the_person():
    page = client()
    table = open_table(page, rounds=2, max_turns=3)
    state = play_until(page, table, "round_over")
    assert state["result"]["points"] == [seat["score"] for seat in state["table"]["seats"]]
    assert state["moves"] == []
    assert play_on(page, table, state).json["result"] is None


@pytest.mark.parametrize(("grunts", "size"), [(2, 2), (1, 4), (0, 4)])
def test_the_grunt_goes_with_the_move(grunts, size):
    page = client(seed=0)
    table = open_table(page, grunt="manual", hand_size=1, deck="dung=0,boar=0,farmer=0,lucky=0")
    state = play_until(page, table, "person")
    move = {"version": state["version"], "action": 0, "grunts": grunts}
    assert page.post(f"{table}/move", json=move).json["table"]["seats"][0]["size"] == size


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"seats": [None, "os:getcwd"], "options": {}}, "an agent"),
        ({"seats": [None, 1], "options": {}}, "an agent"),
        ({"seats": [0, None], "options": {}}, "an agent"),
        ({"seats": [None], "options": {}}, "num_players"),
        ({"seats": [None, 0], "options": {"rounds": 0}}, "“Rounds in a match” must"),
        ({"seats": [None, 0], "options": {"deck": {"boar": 99}}}, "this count must"),
        ({"seats": [None, 0], "options": {"seed": 1}}, "seed"),
        ({"seats": [None, 0]}, "options"),
        ([], "JSON object"),
    ],
)
def test_a_match_that_cannot_be_is_refused(given, cause):
    reply = client().post("/api/tables", json=given)
    assert reply.status_code == 400
    assert cause in reply.json["error"]


def finished_record(page, **options):
    table = open_table(page, seats=(0, 0, 0), **options)
    play_until(page, table, "over")
    return page.get(f"{table}/record").json


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "went out"),
        ({"max_turns": 5, "grunt": "manual"}, "limit of 5 turns"),
        ({"hand_size": 2, "deck": dict.fromkeys(map(str, CARDS), 0) | {"10": 7}}, "went out"),
    ],
)
def test_the_hands_left_at_a_rounds_end_add_up_to_its_points(options, reason):
    page = client()
    record = finished_record(page, **options)
    replay = page.post("/api/replay", json={"record": record}).json
    results = [step["result"] for step in replay["steps"] if step["result"]]
    assert np.sum(replay["rounds"], axis=0).tolist() == record["scores"]
    for result in results:
        assert result["points"] == [
            sum(PENALTIES[CARDS.index(card)] for card in hand) - 75 * (hand.count("dung") == 3)
            for hand in result["hands"]
        ]
        assert reason in result["reason"]


def test_playing_on_takes_any_seat_and_only_the_servers_opponents():
    page = client()
    record = finished_record(page, grunt="manual", rounds=2) | {"players": ["os:abort"] * 3}
    grunt = next(made for made, action in enumerate(record["actions"]) if action > 272)
    moves = page.post("/api/replay", json={"record": record}).json["moves"]
    for made, kept in (grunt, grunt - 1), (len(moves) - 1, len(moves) - 1):
        given = {"record": record, "made": made, "seat": moves[made]["seat"], "opponent": 0}
        table = f"/api/tables/{page.post('/api/play-on', json=given).json['key']}"
        state = page.get(table).json
        assert (state["phase"], state["table"]["seats"][0]["name"]) == ("person", "you")
        assert moves[kept]["action"] in [move["action"] for move in state["moves"]]
        assert [seat["hand"] is None for seat in state["table"]["seats"]] == [False, True, True]
        end = play_until(page, table, "over")
        played = page.get(f"{table}/record").json
        assert played["actions"][:kept] == record["actions"][:kept]
        scores = np.roll(played["scores"], -given["seat"])
        assert np.sum(end["rounds"], axis=0).tolist() == scores.tolist()
    assert page.post("/api/play-on", json=given | {"opponent": "os:abort"}).status_code == 400
    other, named = client(["greedy", "random"]), record | {"players": ["x", "os:abort", "random"]}
    same = {"record": named, "made": 0, "seat": 0, "opponent": None}
    state = other.get(f"/api/tables/{other.post('/api/play-on', json=same).json['key']}").json
    assert [seat["name"] for seat in state["table"]["seats"]] == ["you", "greedy", "random"]
    assert page.post("/api/play-on", json=given | {"made": len(moves)}).status_code == 400


def test_a_hints_costs_are_the_losses_that_a_review_finds():
    match, costs = Match(["random", "random"], GameConfig(2, boar_pig="match"), 3, False), []
    for _ in range(12):
        seen = {
            "observation": match._step.observation[0],
            "action_mask": match._step.action_mask[0],
        }
        hint = match.hint()
        losses = [judge_move(seen, each.move.action, match.config).loss for each in hint.moves]
        assert losses == pytest.approx(hint.costs, abs=1e-4)
        assert losses[0] == 0
        costs += hint.costs
        match.play(match.ask_agent())
    assert max(costs) > 0.02


@pytest.mark.parametrize(
    ("position", "cards", "words"),
    [
        ({}, ["dung"], "counts an opponent's cards, here 3. This would do: dung with 3 to greedy"),
        ({}, [3, "boar", "lucky"], "just one pig, and a lucky pig counts as that one. This would"),
        ({}, [3, 9], "This would do: "),
        ({"pending": "boar"}, [3], "draw 8, or answer with a boar. This would do: answer"),
    ],
)
def test_a_choice_that_makes_no_move_is_told_what_would_do(position, cards, words):
    match = Match([None, "greedy"], GameConfig(2), 0, False)
    hands = [[3, 9, "boar", "lucky", "dung"], [1, 2, 4]]
    match._arrive(match._batch.reset(positions=[{"hands": hands, "top": 8} | position]))
    assert words in OpenTable(match, match.names).explain(0, cards)


def test_a_boar_on_a_short_pile_names_the_cards_that_there_are():
    deck = dict.fromkeys(CARDS, 0) | {10: 5, 1: 2, "boar": 1}
    match = Match([None, "greedy"], GameConfig(2, hand_size=2, deck=deck), 0, False)
    position = {"hands": [[1, 1], [10]], "top": 10, "pending": "boar", "specials": ["boar"]}
    match._arrive(match._batch.reset(positions=[position]))
    table = OpenTable(match, match.names)
    assert table.state["moves"][0]["words"] == "draw 4 cards"
    table.move(0, 0, 0)
    assert "you drew 4 cards" in table.state["log"]


@pytest.mark.parametrize(
    ("names", "short"),
    [
        (["greedy", "runs/a"], ["greedy", "runs/a"]),
        (["/home/ann/runs/first", "you"], ["first", "you"]),
        (["runs/study/lr-0.01/seed-0", "runs/study/lr-0.02/seed-0"], ["lr-0.01", "lr-0.02"]),
        (["/runs/a/policy.safetensors", "/runs/b/c/policy.safetensors"], ["a", "b/c"]),
    ],
)
def test_long_paths_are_cut_to_the_part_that_differs(names, short):
    assert short_names(names) == short
    assert short_names(names[:1], beside=names) == short[:1]


def test_another_host_or_origin_is_refused():
    page = client()
    assert page.get("/", headers={"Host": "127.0.0.1:8000"}).status_code == 200
    assert page.get("/", headers={"Host": "other.example"}).status_code == 403
    assert page.get("/", headers={"Host": "localhost.other.example"}).status_code == 403
    for origin in ("http://other.example", "http://localhost:1", "null"):
        assert page.post("/api/tables", json={}, headers={"Origin": origin}).status_code == 403


def test_a_host_needs_the_secret(serve):
    page = client(secret="s3cret")
    at_home = {"Host": "kitchen:8000"}
    assert page.get("/s3cret/", headers=at_home).status_code == 200
    for path in ("/", "/s3cre/", "/api/tables/x", "/één/"):
        assert page.get(path, headers=at_home).status_code == 403
    assert serve().server_address[0] == "127.0.0.1"
    address = serve(host="127.0.0.1").address
    assert len(address.split("/")[3]) >= 16
    with urlopen(address) as reply:
        assert b"Zwijntjeskermis" in reply.read()


def test_at_the_limit_only_a_finished_or_forgotten_match_makes_room(monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLES", 2)
    page = client()
    first, second = open_table(page), open_table(page, rounds=1)
    refused = page.post("/api/tables", json={"seats": [None, 0], "options": {}})
    assert (refused.status_code, refused.json["error"][:18]) == (503, "2 matches are open")
    play_until(page, second, "over")
    open_table(page)
    assert [page.get(table).status_code for table in (first, second)] == [200, 404]
    monkeypatch.setattr(tables, "IDLE_SECONDS", 0)
    assert page.get(open_table(page)).status_code == 200


def test_an_upload_is_read_as_the_commands_read_a_file():
    page = client()
    line = json.dumps(Record(GameConfig(2), ("a", "b"), 0, (0, 0), (0, 0), False).to_dict())
    found = page.post("/api/files?name=a", data=f"oops\r\n{line}\r\n".encode("utf-16")).json
    found = page.get(f"/api/files/{found['key']}").json
    assert [match["number"] for match in found["matches"]] == [2]
    assert "line 1" in found["notes"][0]
    for data, cause in [
        (b"\n", "it is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not text, but a picture"),
        (gzip.compress(line.encode()), "compressed file to unpack"),
        (b'{\n  "name": "x"\n}', "other JSON"),
        (b'{"name": "x"}', "not the record of a match"),
    ]:
        assert cause in page.post("/api/files?name=a", data=data).json["error"]
    large = page.post("/api/files?name=a", data=b" " * (server.MAX_UPLOAD_BYTES + 1))
    assert (large.status_code, large.json["error"][:29]) == (413, "a file may have at most 8 MiB")


def agent_that(monkeypatch, act):
    module = SimpleNamespace(make=lambda config, seed: SimpleNamespace(act=act))
    monkeypatch.setitem(sys.modules, "odd_agent", module)
    return client(["odd_agent:make", "greedy"])


def test_a_slow_agent_blocks_no_other_table(monkeypatch):
    asked, may_answer = threading.Event(), threading.Event()

    def act(observation):
        asked.set()
        assert may_answer.wait(60)
        return load_agent("greedy").act(observation)

    page = agent_that(monkeypatch, act)
    slow, other = open_table(page), open_table(page, seats=(None, 1), rounds=1)
    state = play_until(page, slow, "agent")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(play_on, page.application.test_client(), slow, state)
        assert asked.wait(60)
        play_until(page, other, "over")
        assert page.get(slow).json == state
        may_answer.set()
        assert waiting.result().json["version"] == state["version"] + 1


def test_a_failing_agents_words_go_to_the_terminal_only(monkeypatch, caplog):
    def act(observation):
        raise ValueError(f"I hold {np.flatnonzero(observation['observation'][:14])}")

    page = agent_that(monkeypatch, act)
    table = open_table(page)
    reply = play_on(page, table, play_until(page, table, "agent"))
    assert reply.status_code == 500
    assert "I hold" not in reply.text
    assert "I hold" in caplog.text


def test_a_port_in_use_or_an_unknown_agent_is_one_message(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["serve", "greedy", "--no-browser", f"--port={taken.getsockname()[1]}"]) == 2
    assert "--port 0 picks a free port" in capsys.readouterr().err
    assert main(["serve", "chamipon", "--no-browser", "--port=0"]) == 2


@pytest.mark.slow
def test_the_command_prints_its_address_first_and_offers_the_runs_game(tiny, tmp_path):
    run = train(tiny(out=tmp_path / "run", steps=512, players=3, hand_size=5, boar_pig="match"))
    command = [sys.executable, "-m", "zwijn_agents", "serve", run, "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with urlopen(process.stdout.readline().strip()) as reply:
                offer = json.loads(re.search('id="data">(.*)</script>', reply.read().decode())[1])
        finally:
            process.terminate()
    assert offer["agents"][:3] == ["run", "champion", "search"]
    assert [offer["game"][name] for name in ("players", "hand_size", "boar_pig")] == [3, 5, "match"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_the_commands_processes_give_the_same_review_and_end_quietly_with_it():
    match = Match(["greedy", "random"], GameConfig(2, rounds=1), 3, False)
    while not match.record().over:
        match.play(match.ask_agent())
    body = {"record": match.record().to_dict()}
    command = [sys.executable, "-m", "zwijn_agents", "serve", "--port=0", "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes, start_new_session=True) as process:
        try:
            url = f"{process.stdout.readline().strip()}api/review"
            with urlopen(url, json.dumps(body).encode()) as reply:
                shared = reply.read()
            with urlopen(url, json.dumps(body).encode()) as reply:
                reply.readline()  # and leave in the middle
        finally:
            os.killpg(process.pid, signal.SIGINT)
        said = process.communicate(timeout=60)[1]  # until every process has closed the pipe
    assert shared == client().post("/api/review", json=body).data
    assert b'"review"' in shared
    assert "Traceback" not in said
