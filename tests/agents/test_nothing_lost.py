"""Finished work survives closed pipes, signals, other programs and the user's own edits."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import filelock
import pytest

from zwijn_agents import TrainSettings, resume, train
from zwijn_agents._runs import folder as run_folder
from zwijn_agents._storage.runs import read_metrics
from zwijn_env import InputError

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")]
ZWIJN = Path(sys.executable).with_name("zwijn")
RELEASED = Path(__file__).parents[1] / "data" / "formats" / "run-1"


def summary(folder):
    return json.loads((Path(folder) / "run.json").read_text())


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def start(command, folder, **options):
    def default_ctrl_c():  # a job in the background would ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=folder, preexec_fn=default_ctrl_c, **pipes | options)


@pytest.mark.parametrize(("steps", "status"), [(2048, 0), (10**9, 130)])
def test_a_closed_pipe_costs_nothing(steps, status, tiny_flags, tmp_path):
    with start([ZWIJN, "train", *tiny_flags, f"--steps={steps}", "--out=r"], tmp_path) as job:
        job.stdout.close()
        while status and job.poll() is None and len(read_metrics(tmp_path / "r")) < 2:
            time.sleep(0.05)
        if status:
            job.send_signal(signal.SIGINT)
    assert job.returncode == status
    assert summary(tmp_path / "r")["steps"] == read_metrics(tmp_path / "r")[-1]["steps"] > 0


@pytest.mark.parametrize("cause", [errno.EPIPE, errno.EINVAL, errno.EIO, errno.ENOSPC])
def test_only_a_result_lost_on_a_full_disk_is_a_failure(cause, zwijn, monkeypatch):
    def fail(_):
        raise OSError(cause, os.strerror(cause))

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", fail)
        status = zwijn("evaluate", "--matches=4").status
    assert status == (cause == errno.ENOSPC)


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


@pytest.mark.parametrize("name", ["SIGHUP", "SIGUSR1", "SIGQUIT"])
def test_any_signal_that_would_end_the_run_saves_first(name, zwijn, tiny_flags, before_update):
    number = signal.Signals[name]
    before = signal.signal(number, signal.SIG_DFL)
    before_update(2, lambda _: signal.raise_signal(number))
    status = zwijn("train", *tiny_flags, "--out=r").status
    assert signal.signal(number, before) == signal.SIG_DFL
    assert (status, summary("r")["steps"]) == (128 + number, 1024)


def test_a_run_under_nohup_outlives_its_terminal(tiny, before_update, tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    before_update(2, lambda _: signal.raise_signal(signal.SIGHUP))
    train(tiny(out=tmp_path))
    signal.signal(signal.SIGHUP, before)
    assert summary(tmp_path)["finished"]


def test_a_signal_breaks_off_a_long_check_and_saves(zwijn, tiny_flags, send, monkeypatch):
    from zwijn_agents._players.scripted import GreedyAgent

    calls, act = [], GreedyAgent.act_batch

    def signalling(*arguments):
        calls.append(send(signal.SIGTERM))
        return act(*arguments)

    monkeypatch.setattr(GreedyAgent, "act_batch", signalling)
    outcome = zwijn("train", *tiny_flags, "--check-steps=1", "--check-matches=1000000", "--out=r")
    assert (outcome.status, summary("r")["steps"], len(calls)) == (143, 512, 1)


def test_runs_that_start_in_the_same_second_get_a_folder_each(tiny, tmp_path, monkeypatch):
    from zwijn_agents.training._self_play import SelfPlay

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(time, "strftime", lambda _: "20260101-000000")
    folders, make = [], SelfPlay.__init__

    def overtaken(*arguments):
        monkeypatch.setattr(SelfPlay, "__init__", make)
        folders.append(train(tiny(steps=1, seed=1)))
        make(*arguments)

    monkeypatch.setattr(SelfPlay, "__init__", overtaken)
    folders.append(train(tiny(steps=1)))
    assert [folder.name for folder in folders] == ["20260101-000000", "20260101-000000-2"]


def test_a_resume_locks_before_it_reads(copy, monkeypatch):
    read = []
    monkeypatch.setattr(TrainSettings, "from_toml", lambda *_: read.append("settings"))
    monkeypatch.setattr(run_folder, "load_trainer_state", lambda _: read.append("state"))
    with filelock.FileLock(copy / ".lock"), pytest.raises(InputError, match="in use"):
        resume(copy)
    assert not read


def test_a_disk_that_cannot_lock_names_the_leftover_file(copy, monkeypatch):
    def cannot_lock(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(filelock, "FileLock", cannot_lock)
    (copy / ".lock").touch()
    with pytest.raises(InputError, match=r"if none is running, delete .*\.lock"):
        resume(copy)
    (copy / ".lock").unlink()
    assert summary(resume(copy, steps=2049))["steps"] == 2560


def test_a_run_without_its_checkpoints_is_not_restarted(copy, contents):
    for file in copy.glob("*.safetensors"):
        file.unlink()
    before = contents(copy)
    with pytest.raises(InputError, match=r"trainer\.safetensors is missing"):
        resume(copy)
    assert contents(copy) == before


def test_a_cut_off_trainer_file_is_named_with_the_way_out(copy):
    os.truncate(copy / "trainer.safetensors", 20_000)
    with pytest.raises(InputError, match=r"trainer\.safetensors is damaged.*--init"):
        resume(copy)


def test_comments_in_the_settings_are_kept(copy):
    edit(copy / "settings.toml", "seed = 0", "seed = 0  # my lucky one")
    resume(copy)
    assert "my lucky one" in (copy / "settings.toml").read_text()
    with pytest.warns(UserWarning, match=r"kept as settings-1\.toml"):
        resume(copy, steps=2560)
    assert "my lucky one" in (copy / "settings-1.toml").read_text()
    resume(copy, steps=3072)
    assert not (copy / "settings-2.toml").exists()


def test_a_column_added_to_the_metrics_is_kept(copy):
    header, *rows = (copy / "metrics.csv").read_text().splitlines()
    lines = [f"note,{header}", *(f'"één, twee",{row}' for row in rows)]
    (copy / "metrics.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    *old, new = (resume(copy, steps=2560) / "metrics.csv").read_text("utf-8").splitlines()
    assert (old, new[:6]) == (lines, ",2560,")


def test_metrics_that_a_spreadsheet_has_rewritten_are_set_aside(copy):
    edit(copy / "metrics.csv", ",", ";")
    text = (copy / "metrics.csv").read_text()
    with pytest.warns(UserWarning, match=r"kept as metrics-1\.csv"):
        resume(copy, steps=2560)
    assert (copy / "metrics-1.csv").read_text() == text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rounds = 4", "rounds = 2"),
        ('optimiser = "adam"', 'optimiser = "soap"'),
        ("\ngames = ", "\ngames = 1"),
        ("max_turns = 1000", "max_turns = 1000\ndeck = {boar = 1}"),
    ],
)
@pytest.mark.parametrize("released", [False, True])
def test_an_edited_setting_is_refused_by_its_name(old, new, released, run, contents, tmp_path):
    folder = shutil.copytree(RELEASED if released else run, tmp_path / "run")
    (folder / ".lock").touch()
    edit(folder / "settings.toml", old, new)
    before, name = contents(folder), new.splitlines()[-1].split()[0]
    with pytest.raises(InputError, match=rf"settings\.toml has {name} = .*Put that back"):
        resume(folder, steps=10_000)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["curve.png", "metrics.csv", "run.json", "policy.safetensors"])
def test_a_file_that_is_open_elsewhere_does_not_end_the_run(name, tiny, tmp_path, monkeypatch):
    locked = []

    def guarded(method):
        def call(path, *arguments, **options):
            if locked and name in (path.name, getattr(arguments and arguments[0], "name", "")):
                raise PermissionError(errno.EACCES, "in use by another process")
            return method(path, *arguments, **options)

        return call

    def lock_for_a_while(metrics):
        locked[:] = [True] * (metrics["steps"] < 2048)

    for method in ("open", "replace"):
        monkeypatch.setattr(Path, method, guarded(getattr(Path, method)))
    settings = tiny(out=tmp_path, save_seconds=0, check_steps=1, check_matches=2)
    with pytest.warns(UserWarning, match=name):
        train(settings, callback=lock_for_a_while)
    assert summary(tmp_path)["finished"]
    assert [row["steps"] for row in read_metrics(tmp_path)] == [512, 1024, 1536, 2048]


def test_a_notebooks_plotting_settings_do_not_end_the_run(tiny_flags, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True")
    environment = os.environ | {"MPLBACKEND": "no_such_backend", "PATH": ""}
    command = [ZWIJN, "train", *tiny_flags, "--check-matches=2", "--out=r"]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=600)
    assert (tmp_path / "r" / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_to_resume_is_quoted_for_the_systems_shell(monkeypatch):
    from zwijn_agents._common.text import quoted

    assert quoted("my runs/a") == "'my runs/a'"
    monkeypatch.setattr(sys, "platform", "win32")
    assert [quoted(r"runs\a"), quoted(r"my runs\a&b")] == [r"runs\a", r'"my runs\a&b"']


@pytest.mark.parametrize("failure", ["1 / 0", "sys.exit()"])
def test_an_opponent_that_fails_costs_no_update_and_is_no_success(failure, zwijn, tiny_flags):
    name = f"failing_{len(failure)}"
    Path(f"{name}.py").write_text(
        "import sys\nclass A:\n calls = 0\n def __init__(self, **_): pass\n"
        f" def act_batch(self, _, masks):\n  self.calls += 1\n  self.calls > 20 and {failure}\n"
        "  return masks.argmax(axis=1)\n"
    )
    assert zwijn("train", *tiny_flags, "--opponent", f"{name}:A", "--out=r").status == 2
    assert summary("r")["steps"] == 1024
    assert summary(resume("r"))["finished"]


def test_a_run_stays_in_its_folder_when_the_program_changes_its_own(tiny, tmp_path, monkeypatch):
    def wander(metrics):
        os.chdir(tmp_path)
        if metrics["steps"] == 512:
            (tmp_path / "a" / "r" / "metrics.csv").unlink()

    (tmp_path / "a").mkdir()
    monkeypatch.chdir(tmp_path / "a")
    train(tiny(out="r", steps=1024), callback=wander)
    assert summary(tmp_path / "a" / "r")["finished"]
    assert [row["steps"] for row in read_metrics(tmp_path / "a" / "r")] == [1024]
    assert not (tmp_path / "r").exists()
