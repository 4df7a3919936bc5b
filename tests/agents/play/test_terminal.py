"""A person at the terminal."""

import io
import os
import re
import signal
import sys

import pexpect
import pytest

from zwijn_agents import read_records
from zwijn_agents._play.terminal import Person, Screen
from zwijn_env import BatchEnv, GameConfig, View, actions

COLOUR = "\x1b["


@pytest.fixture
def typing(monkeypatch):
    return lambda *lines: monkeypatch.setattr(
        sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines))
    )


def ask(hand, **options):
    config = GameConfig(num_players=3, **options)
    batch = BatchEnv(1, config=config)
    step = batch.reset(positions=[{"hands": [hand, [1, 2], [6, 7]], "top": 8}])
    person = Person(config, ["you", "greedy", "expert"], Screen(colour=False), None)
    moves = []
    while step.player[0] == 0:
        moves.append(person.choose(View.of(step.observation[0], step.action_mask[0])))
        step = batch.step([moves[-1].action])
    return [str(move) for move in moves], batch.get_position(0)


def spawn(*arguments, **environment):
    code = "import sys; from zwijn_agents._cli.main import main; sys.exit(main())"
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    return pexpect.spawn(
        sys.executable,
        ["-c", code, "play", *map(str, arguments)],
        env=plain | {"TERM": "xterm-256color"} | environment,
        encoding="utf-8",
        timeout=120,
        # A test run in the background would pass on that it ignores these.
        preexec_fn=lambda: [
            signal.signal(s, signal.SIG_DFL) for s in (signal.SIGINT, signal.SIGHUP)
        ],
    )


@pytest.mark.slow
def test_a_whole_match_against_the_champion_through_a_pseudo_terminal(tmp_path):
    child = spawn("--seed", 5, "--rounds", 1, "--record", tmp_path / "mine.jsonl")
    child.delaybeforesend = None
    seen, typed = "", []
    while child.expect(["Your move: ", "The match is over"]) == 0:
        seen += child.before
        child.sendline("hint")
        child.expect(r"in points:\s+\d+% +0\.0  ([^\r]+)\r")
        typed.append(child.match[1])
        child.expect("Your move: ")
        child.sendline(typed[-1].upper())
    child.expect("Review the match")
    ending = child.before
    child.sendline("y")
    assert re.search(r"player +score +won +total loss +mistakes +luck\s+you ", child.read())
    assert child.wait() == 0
    assert "No: " not in seen
    assert COLOUR in seen

    (record,) = read_records(tmp_path / "mine.jsonl")
    movers = [env.agent_selection for env in record.replay()][:-1]
    assert (record.over, record.players) == (True, ("you", "champion"))
    assert movers.count("player_0") == len(typed) > 4
    assert f"with {min(record.scores)} points" in ending


@pytest.mark.slow
@pytest.mark.parametrize(("key", "status"), [("c", 130), ("SIGHUP", 129)])
def test_ctrl_c_and_a_hang_up_leave_cleanly_and_keep_the_record(key, status, tmp_path):
    child = spawn("greedy", "--seed", 1, "--record", tmp_path / "left.jsonl", NO_COLOR="1")
    child.expect("Your move: ")
    assert re.search(r"Hand: (\[\w+\] ?){7}", child.before)
    child.sendline("draw")
    child.expect("Your move: ")
    for _ in range(6):  # readline misses a signal that comes just as it prints its prompt
        if key == "SIGHUP":
            child.kill(signal.SIGHUP)
        else:
            child.sendcontrol(key)
        if child.expect([pexpect.EOF, pexpect.TIMEOUT], timeout=20) == 0:
            break
    assert "Traceback" not in child.before
    assert child.wait() == status
    (record,) = read_records(tmp_path / "left.jsonl")
    assert not record.over
    assert actions.DRAW in record.actions


def test_ctrl_d_leaves_cleanly_and_keeps_the_record(zwijn, typing):
    typing("draw")
    sys.stdin.isatty = lambda: True
    status, out, _ = zwijn("play", "greedy", "--seed=1", "--record=left.jsonl")
    assert (status, "You left the match" in out) == (0, True)
    (record,) = read_records("left.jsonl")
    assert (record.over, actions.DRAW in record.actions) == (False, True)


@pytest.mark.parametrize(
    ("more", "players", "hand_size"),
    [([], 3, 5), (["--players=2", "--hand-size=6"], 2, 6), (["greedy"] * 3, 5, 5)],
)
def test_a_run_brings_its_game_and_its_table(more, players, hand_size, house_run, zwijn, typing):
    typing("draw", "draw")
    assert zwijn("play", house_run, *more, "--seed=1", "--record=m.jsonl").status == 0
    config = next(read_records("m.jsonl")).config
    assert (config.num_players, config.hand_size, config.boar_pig) == (players, hand_size, "match")


@pytest.mark.parametrize(
    ("lines", "move"),
    [
        (["3 5", "3"], "pair 5 under 3"),
        (["3 5", "a"], "pair 3 under 5"),
        (["3 5", "9", "rules", "5 on top"], "pair 3 under 5"),
        (["3 5", "", "draw"], "draw"),
        (["lucky 5", "lucky"], "pair 5 under lucky as 3"),
        (["boar lucky", "7"], "boar with lucky as 7"),
        (["dung 2", "Expert"], "dung to seat +2"),
        (["dung 2", "1"], "dung to seat +1"),
        (["b", "list", "A"], "draw"),  # a letter counts only once the list was shown
        (["list", "d"], "draw"),
    ],
)
def test_what_a_move_leaves_open_is_asked(lines, move, typing):
    typing(*lines)
    assert ask([2, 3, 5, "boar", "lucky", "dung"])[0] == [move]


def test_it_asks_which_card_goes_on_top_only_where_that_is_open(typing, capsys):
    typing("4 4")
    assert ask([4, 4, 9])[0] == ["pair 4 under 4"]
    assert "on top" not in capsys.readouterr().out
    typing("3 5", "5")
    ask([3, 5, 9])
    assert "Which card goes on top?" in capsys.readouterr().out


def test_house_rules_at_the_table(typing, capsys):
    typing("help", "rules", "boar 3", "lucky", "7")
    options = {"lucky_alone": "any", "boar_pig": "match", "three_dung_score": 15}
    assert ask([3, 4, "boar", "lucky"], **options)[0] == ["match lucky as 7"]
    out = capsys.readouterr().out
    assert "Here `lucky as 7` lays a lucky pig alone" in out
    assert "also answers a farmer" not in out
    assert "All three dung heaps in one hand count 15 together." in out
    assert "No: a boar's pig must match the top, which is 8." in out
    assert "Which value does the lucky pig take?" in out


def test_a_match_and_its_replay_begin_with_the_house_rules(zwijn, typing):
    typing("draw", "draw")
    out = zwijn("play", "greedy", "--mini", "--seed=0", "--record=mini.jsonl").out
    assert out.splitlines()[1] == "House rules: hands of 3."
    assert "The match is over" in out
    assert zwijn("replay", "mini.jsonl").out.splitlines()[1] == "House rules: hands of 3."


def test_the_screen_tells_that_a_farmer_may_be_passed_on():
    config = GameConfig(num_players=2, farmer_passes=True)
    position = {"hands": [[3], [4]], "top": 8, "pending": "farmer"}
    view = View.of(BatchEnv(1, config=config).reset(positions=[position]).observation[0])
    table = Screen(colour=False).table(view, ["you", "greedy"], config)
    assert table.endswith("A farmer is waiting: lay one 8 or a farmer, or draw.")


def test_a_misspelt_command_is_named(typing, capsys):
    typing("hnt", "draw")
    ask([3, 4, 5])
    assert "No: 'hnt' is no move; did you mean 'hint'?" in capsys.readouterr().out


def test_mistakes_and_commands_cost_nothing(typing, capsys):
    typing("4 5", "nonsense", "x" * 5000, "rules", "help", "table", "grunt", "8")
    moves, position = ask([4, 5, 8, 9])
    assert (moves, position["hands"][0], position["turn"]) == (["match 8"], [4, 5, 9], 1)
    out = capsys.readouterr().out
    assert "4 and 5 make 9 or 1, and the top is 8" in out
    assert "All three dung heaps" in out


@pytest.mark.parametrize(
    ("lines", "cards"),
    [
        (["8 grunt grunt"], 2),
        (["8"], 4),
        (["8 grunt"], 4),
        (["matched 8, grunted twice"], 2),
        (["3 5 oink", "5, stay silent"], 3),
        (["3 5 knor", "5"], 1),
        (["3 5", "5 oink"], 1),
        (["3 4 grunt", "3 under 5"], 3),
    ],
)
def test_a_forgotten_or_wrong_grunt_costs_two_cards(lines, cards, typing, capsys):
    typing(*lines)
    assert len(ask([3, 5, 8], grunt="manual")[1]["hands"][0]) == cards
    assert "grunt" not in capsys.readouterr().out  # no reminder


def test_a_manual_grunt_is_told_with_its_cost(zwijn, typing):
    typing(*["list", "c", "b", "a"] * 400)  # mostly a move that lays cards, and never a grunt
    out = zwijn("play", "greedy", "--grunt=manual", "--seed=0", "--rounds=8").out
    assert re.search(r"\* you .*stayed silent and drew 2 cards for it", out)
    assert re.search(r"\* greedy .*grunted (once|twice)\n", out)


def test_no_hidden_card_changes_what_is_shown(zwijn, typing, monkeypatch):
    """The opponents only draw, so that they play alike whatever they hold."""
    with open("drawer.py", "w") as file:
        file.write("class D:\n def __init__(s, **_): pass\n def act(s, o): return 0\n")
    real_reset, outputs, hands = BatchEnv.reset, [], {}
    for redeal_seed in (1, 2):

        def reset(batch, *arguments, redeal_seed=redeal_seed, **options):
            real_reset(batch, *arguments, **options)
            step = batch.redeal(0, [redeal_seed])
            hands[redeal_seed] = batch.get_position(0)["hands"]
            return step

        monkeypatch.setattr(BatchEnv, "reset", reset)
        typing("hint", "table", "list", "b", "hint", "list", "b", "table")
        outputs.append(zwijn("play", "drawer:D", "--players=3", "--seed=3").out)
    assert hands[1][0] == hands[2][0]
    assert hands[1][1:] != hands[2][1:]
    assert outputs[0] == outputs[1]
    assert outputs[0].count("* you laid") == 2


def test_an_agents_fault_does_not_show_the_hands(zwijn, typing):
    with open("cheat.py", "w") as file:
        file.write("class C:\n def __init__(s, **_): pass\n def act(s, o): return 275\n")
    typing("draw")
    status, _, err = zwijn("play", "cheat:C")
    assert status == 2
    assert "illegal move" in err
    assert "hands" not in err
    assert "Legal" not in err


@pytest.mark.parametrize(("piece", "cause"), [("\0", "over 1 MiB"), ("y\n", "1,000 lines")])
def test_input_without_end_is_refused_before_it_is_held(piece, cause, zwijn, monkeypatch):
    monkeypatch.setattr(sys, "stdin", endless := io.StringIO(piece * 2**22))
    status, _, err = zwijn("play", "greedy")
    assert (status, cause in err) == (2, True)
    assert endless.tell() <= 2**20 + 1


def test_moves_may_come_from_a_file_that_notepad_saved(zwijn, monkeypatch):
    saved = io.BytesIO("draw\r\n".encode("utf-8-sig"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(saved, "utf-8"))
    assert "* you drew" in zwijn("play", "greedy", "--seed=1").out


def test_colour_is_for_terminals_unless_asked_for(zwijn, typing):
    for flags, coloured in ([], False), (["--color=always"], True):
        typing()
        status, out, _ = zwijn("play", "greedy", *flags)
        assert (status, COLOUR in out) == (0, coloured)


def test_a_seed_repeats_a_match_at_a_mixed_table(zwijn, typing):
    outputs = []
    for _ in range(2):
        typing(*["draw"] * 300)
        outputs.append(zwijn("play", "random", "expert", "random", "--seed=2", "--rounds=1").out)
    assert outputs[0] == outputs[1]
    assert "against random 1, expert, random 3" in outputs[0]
    assert "The match is over" in outputs[0]


def test_a_long_hand_wraps():
    rows = Screen(colour=False).cards([10, "farmer"] * 20, "Hand: ").splitlines()
    assert max(map(len, rows)) <= 80
    assert " ".join(rows).count("[") == 40


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["greedy", "greedy", "--players=5"], "make 3 players, not 5"),
        (["--players=7"], "from 2 to 6"),
        (["greedy", "--record=."], "is a folder"),
    ],
)
def test_a_mistake_is_refused_before_the_match(flags, cause, zwijn, typing):
    typing()
    status, out, err = zwijn("play", *flags)
    assert (status, out) == (2, "")
    assert cause in err
