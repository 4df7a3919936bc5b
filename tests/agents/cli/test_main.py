"""The command's output, and how it takes a mistake, a closed pipe or Ctrl-C."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import forked
from zwijn_agents import evaluate
from zwijn_agents._cli import train as train_command
from zwijn_agents._common import progress as _console
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import GameConfig

ZWIJN = Path(sys.executable).with_name("zwijn")


def check_mistake(outcome, cause, folder):
    assert (outcome.status, outcome.out) == (2, "")
    (message,) = outcome.err.splitlines()
    assert message.startswith("zwijn: error: ")
    assert cause in message
    assert not list(folder.iterdir())


def start(command, folder, **options):
    def default_ctrl_c():  # a job in the background would ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=folder, preexec_fn=default_ctrl_c, **pipes | options)


def test_json_has_the_promised_shape_and_the_figures_of_the_function(zwijn):
    flags = "--players 2 --matches 41 --seed 3 --json".split()  # noqa: SIM905
    status, out, _ = zwijn("evaluate", "greedy", "random", *flags)
    printed = json.loads(out)
    assert (status, printed["matches"], printed["num_players"]) == (0, 42, 2)
    assert [agent["name"] for agent in printed["agents"]] == ["greedy", "random"]
    for agent in printed["agents"]:
        low, high = agent["win_rate_ci"]
        assert 0 <= low <= agent["win_rate"] <= high <= 1
        assert agent["mean_score"] > 0
    assert printed == evaluate(["greedy", "random"], GameConfig(num_players=2), 41, 3).to_dict()


@pytest.mark.parametrize(
    ("agents", "names", "players"),
    [
        ([], ["greedy", "random"], 4),
        (["random"], ["random", "greedy"], 4),
        (["random", "greedy", "random"], ["random", "greedy", "random"], 3),
    ],
)
def test_the_table_has_a_row_for_each_agent(agents, names, players, zwijn):
    status, out, _ = zwijn("evaluate", *agents, "--matches", 12, "--rounds", 1)
    assert status == 0
    assert f"12 matches of {players} players" in out
    assert [line.split()[0] for line in out.splitlines()[-len(names) :]] == names


def test_what_an_agent_prints_stays_out_of_the_json(zwijn, tmp_path):
    (tmp_path / "chatty_agent.py").write_text(
        "print('importing')\n"
        "class Chatty:\n"
        "    def __init__(self, config, seed): pass\n"
        "    def act(self, observation): print('thinking'); return 0\n"
    )
    _, out, err = zwijn("evaluate", "chatty_agent:Chatty", "--matches=4", "--max-turns=8", "--json")
    assert json.loads(out)["agents"][0]["name"] == "chatty_agent:Chatty"
    assert "thinking" in err


@pytest.mark.parametrize("command", [[], ["--help"], ["train", "--help"], ["evaluate", "--help"]])
def test_help(command, zwijn):
    status, out, _ = zwijn(*command)
    assert status == 0
    assert out.startswith("usage: zwijn")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("trian", "train"),
        ("evaluate gredy", "did you mean 'greedy'"),
        ("evaluate runs/none greedy", "runs/none"),
        ("evaluate greedy random random --players 4", "2 or 4 agents"),
        ("evaluate" + " greedy" * 7, "from 2 to 6"),
        ("evaluate --players 7", "from 2 to 6"),
        ("evaluate --players two", "--players"),
        ("evaluate --matches 0", "matches must be"),
        ("evaluate --seed -1", "seed must be"),
        ("evaluate --macthes 10", "did you mean '--matches'"),
        ("evaluate --grunt loud", "'auto' or 'manual'"),
        ("evaluate --deck boar", "boar=0"),
        ("evaluate --deck wolf=1", "'wolf' is not a card"),
        ("train --players 1", "from 2 to 6"),
        ("train --minutes 0", "greater than 0"),
        ("train --minutes nan", "minutes must be a number"),
        ("train --steps 1.5", "steps must be"),
        ("train --minuets 1", "did you mean '--minutes'"),
        ("train --rounds 101", "from 1 to 100"),
        ("train --config none.toml", "cannot read none.toml"),
        ("train --config a.toml --resume run", "not allowed with"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(command, cause, zwijn, tmp_path):
    check_mistake(zwijn(*command.split()), cause, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--resume=none", "not a run's folder"),
        ("--init=none", "none"),
        ("--opponent=gredy", "did you mean 'greedy'"),
        ("--device=gpu", "cpu, cuda or cuda:N"),
    ],
)
def test_a_refused_run_leaves_no_folder(flag, cause, zwijn, tiny_flags, tmp_path):
    check_mistake(zwijn("train", flag, *tiny_flags), cause, tmp_path)


@pytest.mark.slow
def test_train_then_evaluate(zwijn, tiny_flags):
    status, out, err = zwijn("train", *tiny_flags, "--check-matches=10", "--out=runs/first")
    assert (status, out) == (0, "")
    for words in ("100%", "against greedy", "Time went to", "runs/first"):
        assert words in err
    status, out, err = zwijn("evaluate", "runs/first", "--players=2", "--matches=10", "--json")
    assert (status, json.loads(out)["agents"][0]["name"]) == (0, "runs/first")
    assert "warning" not in err


@pytest.mark.slow
@pytest.mark.parametrize("script", ["train.py", "evaluate.py"])
def test_the_scripts_pass_on_the_status(script, pytestconfig, tmp_path):
    command = [sys.executable, pytestconfig.rootpath / script, "--players", "9"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "zwijn: error: players must be an integer from 2 to 6, not 9\n"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train --critic-layers 1,024", "write 1,024 as 1024"),
        ("train --steps 1,000,000", "write it as 1000000"),
        ("evaluate --matches 4.000", "write it as 4000"),
        ("tournament --max-turns 1k", "write it as 1000"),
        ("replay x --fps 0,5", "write it as 0.5"),
        ("evaluate search:1.000", "write it as 1000"),
    ],
)
def test_every_numeric_flag_has_the_one_reader(command, words, zwijn):
    status, _, err = zwijn(*command.split())
    assert (status, words in err) == (2, True)


def test_a_list_flag_adds_up_or_warns(zwijn, monkeypatch):
    assert (
        '"boar": 1,\n      "lucky": 0'
        in zwijn("evaluate", "--matches=4", "--json", "--deck=boar=0,lucky=0", "--deck=Boar=1").out
    )
    monkeypatch.setattr(train_command, "train", lambda settings, **_: print(settings.players))
    _, out, err = zwijn("train", "--players=2", "--players=3", "--seed=1", "--seed=2")
    assert (out, err.count("warning")) == ("(3,)\n", 1)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such locale")
def test_accents_work_in_a_locale_that_has_none(run, tiny_flags, tmp_path):
    (tmp_path / "één").symlink_to(run)
    (tmp_path / "a.toml").write_text('out = "twéé"', "utf-8")
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for flags in (
        ["--config=a.toml", "--opponent=één", *tiny_flags],
        ["--resume=twéé", "--steps=3000"],
    ):
        subprocess.run([ZWIJN, "train", *flags], cwd=tmp_path, env=plain, check=True, timeout=600)
    assert "één" in (tmp_path / "twéé" / "settings.toml").read_text("utf-8")


def test_a_log_gets_a_few_plain_lines_of_progress_and_quiet_none(zwijn, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BETWEEN_LINES", 0)
    lines = zwijn("evaluate", "--matches=400").err.split("\n")
    assert 5 < len(lines) <= 12
    assert all(line.isprintable() for line in lines)
    assert zwijn("evaluate", "--matches=400", "--quiet").err == ""


def test_progress_moves_before_the_first_match_ends(zwijn, monkeypatch):
    monkeypatch.setattr(_console, "_SECONDS_BETWEEN_LINES", 0)
    err = zwijn("evaluate", "--players=2", "--matches=2").err
    assert len(err.splitlines()) > 3  # counting whole matches gives only 0%, 50% and 100%


def test_a_bug_of_ours_is_no_mistake_of_the_users(zwijn, monkeypatch):
    monkeypatch.setattr(train_command, "train", lambda *_, **__: int("a bug"))
    with pytest.raises(ValueError, match="a bug"):
        zwijn("train")


def test_a_switch_shows_where_an_agent_raised(zwijn, tmp_path):
    code = "class A:\n def __init__(self, **_): pass\n def act(self, _): return 1 / 0\n"
    (tmp_path / "dividing_agent.py").write_text(code)
    plain, shown = (zwijn("evaluate", "dividing_agent:A", *flag) for flag in ([], ["--traceback"]))
    assert "--traceback" in plain.err
    assert ("return 1 / 0" in plain.err, "return 1 / 0" in shown.err) == (False, True)


@pytest.mark.slow
@pytest.mark.parametrize("cause", [errno.EPIPE, errno.EINVAL, errno.EIO, errno.ENOSPC])
def test_only_a_result_lost_on_a_full_disk_is_a_failure(cause, zwijn, monkeypatch):
    def fail(_):
        raise OSError(cause, os.strerror(cause))

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", fail)
        status = zwijn("evaluate", "--matches=4").status
    assert status == (cause == errno.ENOSPC)


@pytest.mark.slow
@pytest.mark.parametrize("program", [[ZWIJN], [sys.executable, "-m", "zwijn_agents"], "train.py"])
def test_ctrl_c_during_the_first_imports_is_no_traceback(program, tmp_path, pytestconfig):
    (tmp_path / "gymnasium.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    command = (
        [sys.executable, pytestconfig.rootpath / program] if program == "train.py" else program
    )
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with start(command, tmp_path, env=os.environ | {"PYTHONPATH": paths}) as job:
        assert job.stdout.read() == b""
    assert job.returncode == 130


@pytest.mark.slow
def test_the_command_to_resume_is_quoted_for_the_systems_shell(monkeypatch):
    from zwijn_agents._common.text import quoted

    assert quoted("my runs/a") == "'my runs/a'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert [quoted(r"runs\a"), quoted(r"my runs\a&b")] == [r"runs\a", r'"my runs\a&b"']


def test_a_warning_is_one_line_on_standard_error(zwijn, checkpoint):
    shutil.copytree(checkpoint.parent, "champion")
    status, out, err = zwijn("evaluate", "champion", "--players=3", "--matches=3", "--json")
    assert (status, json.loads(out)["num_players"]) == (0, 3)
    assert err.count("zwijn: warning:") == 1
    assert ".py" not in err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(("steps", "status"), [(2048, 0), (10**9, 130)])
def test_a_closed_pipe_costs_nothing(steps, status, tiny_flags, tmp_path):
    closing = (
        "import os, sys; end, pipe = os.pipe(); os.dup2(pipe, 1); os.dup2(pipe, 2); os.close(end)\n"
        "sys.stdout, sys.stderr = open(1, 'w'), open(2, 'w')\n"
    )
    flags, folder = (*tiny_flags, f"--steps={steps}", "--out=r"), tmp_path / "r"
    with forked.Program(closing + forked.ZWIJN, "train", *flags, cwd=tmp_path) as job:
        if status:
            job.wait_for_rows(folder)
            os.kill(job.process.pid, signal.SIGINT)
        assert job.finish()[0] == status
    saved = json.loads((folder / "run.json").read_text())["steps"]
    assert saved == read_metrics(folder)[-1]["steps"] > 0


def test_a_hint_starts_without_the_slow_libraries():
    code = "import sys; from zwijn_agents._cli.main import main; main(); print(*sys.modules)"
    flags = "hint", "--hand=3,5", "--top=8", "--others=2"
    words = subprocess.check_output([sys.executable, "-c", code, *flags], text=True).split()
    assert "zwijn_agents._cli.hint" in words
    assert not {"pydantic", "torch", "matplotlib", "loky", "scipy.stats"} & set(words)
