"""A run can be stopped and resumed, and no accident spoils its checkpoint."""

import errno
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import filelock
import numpy as np
import pytest

import forked
from zwijn_agents import TrainSettings, load_agent, resume, train
from zwijn_agents._storage import runs
from zwijn_agents._storage.checkpoints import read_checkpoint
from zwijn_agents._storage.runs import read_metrics
from zwijn_agents.networks import Perceptron
from zwijn_env import InputError


class Scaled(Perceptron):
    def __init__(self, scale=1.0):
        super().__init__([8])
        self.scale = scale

    def forward(self, inputs):
        return self.scale * super().forward(inputs)


pytestmark = pytest.mark.slow
# Kills itself when the third file with the given name is half written.
KILLED_WHILE_SAVING = """
import os, pathlib, signal, sys
from zwijn_agents._cli.main import main

name, sync, seen = sys.argv[1], os.fsync, []

def sync_or_die(descriptor):
    files = pathlib.Path("run").glob(f"*{name}*")
    seen.extend(file for file in files if file.stat().st_ino == os.fstat(descriptor).st_ino)
    if len(seen) == 3:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
    sync(descriptor)

os.fsync = sync_or_die
main(["train", "--out=run", "--save-seconds=0", *sys.argv[2:]])
"""
RUN = Path(__file__).parents[2] / "data" / "formats" / "run-1"


def summary(folder):
    return json.loads(Path(folder, "run.json").read_text())


def logged_steps(folder):
    return [int(row.split(",")[0]) for row in (folder / "metrics.csv").read_text().split()[1:]]


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("stop", "flags"),
    [
        ("SIGTERM", ""),
        ("SIGTERM", "--pool-share=0.5 --pool-every=1"),
        ("SIGINT", "--players=2-6 --reward=win --grunt=manual --rounds=2 --max-turns=4"),
        ("SIGTERM", "--opponent=greedy"),
        ("SIGTERM", "--policy=perceptron --layers=16"),
        ("SIGTERM", "--policy=recurrent --layers=8 --pool-share=0.5 --players=2,3 --max-turns=3"),
        ("SIGTERM", "--preset=plain --players=2,3 --shares=3,1"),
    ],
)
def test_a_run_stopped_and_resumed_ends_as_one_never_stopped(
    stop, flags, zwijn, tiny_flags, before_update, send, weights, tmp_path
):
    command = "train", *tiny_flags, *flags.split()
    assert zwijn(*command, "--out=whole").status == 0
    before_update(2, lambda _: send(signal.Signals[stop]))
    status, _, err = zwijn(*command, "--out=stopped")
    folder = tmp_path / "stopped"
    assert status == 128 + signal.Signals[stop]
    assert "--resume stopped" in err
    assert (summary(folder)["finished"], summary(folder)["steps"]) == (False, 1024)

    assert zwijn("train", "--resume=stopped").status == 0
    assert logged_steps(folder) == [512, 1024, 1536, 2048]
    same_weights = weights(folder) == weights(tmp_path / "whole")
    assert same_weights


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("file", ["trainer.safetensors", "policy.safetensors"])
def test_a_kill_while_saving_loses_nothing(file, run, tiny_flags, weights, tmp_path):
    status, said = forked.Program(KILLED_WHILE_SAVING, file, *tiny_flags, cwd=tmp_path).finish()
    assert status == -signal.SIGKILL, said
    folder = tmp_path / "run"
    load_agent(folder)
    assert weights(resume(folder)) == weights(run)
    assert logged_steps(folder) == [512, 1024, 1536, 2048]


def test_a_kill_during_the_first_write_leaves_a_folder_that_can_be_used(tiny, tmp_path):
    (tmp_path / ".lock").touch()
    (tmp_path / ".settings.toml.partial").write_text("format = ")
    assert summary(train(tiny(out=tmp_path, steps=1)))["finished"]


@pytest.mark.parametrize("files_that_fit", [0, 1, 2])
def test_a_full_disk_keeps_the_last_checkpoint(
    files_that_fit, run, zwijn, tiny_flags, before_update, weights, monkeypatch, tmp_path
):
    written = []

    def sync_on_full_disk(descriptor):
        written.append(descriptor)
        if len(written) > files_that_fit:
            os.ftruncate(descriptor, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        before_update(3, lambda _: patch.setattr(os, "fsync", sync_on_full_disk))
        status, _, err = zwijn("train", *tiny_flags, "--save-seconds=0", "--out=run")
    folder = tmp_path / "run"
    assert status != 0
    assert "No space left on device" in err.splitlines()[-1]
    assert not list(folder.glob("*partial*"))
    assert summary(folder)["steps"] == 1024
    load_agent(folder)
    assert weights(resume(folder)) == weights(run)


def test_a_loss_that_is_not_finite_stops_the_run_and_spoils_nothing(
    run, zwijn, tiny_flags, before_update, weights, tmp_path
):
    before_update(3, lambda algorithm: algorithm.ppo.critic.table.bias.data.fill_(np.inf))
    with np.errstate(all="ignore"):
        status, _, err = zwijn("train", *tiny_flags, "--save-seconds=0", "--out=run")
    assert status == 1
    assert "not finite in update 3" in err.splitlines()[-1]
    assert summary(tmp_path / "run")["steps"] == 1024
    assert weights(resume(tmp_path / "run")) == weights(run)


def test_a_folder_in_use_cannot_be_resumed(tiny, before_update, tmp_path):
    def resume_meanwhile(_):
        with pytest.raises(ValueError, match="in use"):
            resume(tmp_path)

    before_update(1, resume_meanwhile)
    assert summary(train(tiny(out=tmp_path, steps=1)))["finished"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"players": 3}, "keeps its players"), ({"step": 4096}, "did you mean 'steps'")],
)
def test_a_refused_resume_changes_nothing(changes, message, run, contents, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(ValueError, match=message):
        resume(folder, **changes)
    assert contents(folder) == before


def test_a_damaged_or_missing_trainer_file_does_not_cost_the_policy(run, contents, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    file = folder / "trainer.safetensors"
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match="is damaged"):
        resume(folder)
    file.unlink()
    before = contents(folder)
    with pytest.raises(ValueError, match=r"is missing.*--init"):
        resume(folder)
    assert contents(folder) == before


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


def test_a_resume_locks_before_it_reads(copy, monkeypatch):
    read = []
    monkeypatch.setattr(TrainSettings, "from_toml", lambda *_: read.append("settings"))
    monkeypatch.setattr(runs, "load_trainer_state", lambda _: read.append("state"))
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


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("rounds = 4", "rounds = 2"),
        ('optimiser = "soap"', 'optimiser = "adam"'),
        ("\ngames = ", "\ngames = 1"),
        ("hand_size = 7", "hand_size = 6"),
    ],
)
def test_an_edited_setting_is_refused_by_its_name(old, new, copy, contents):
    folder = copy
    edit(folder / "settings.toml", old, new)
    before, name = contents(folder), new.splitlines()[-1].split()[0]
    with pytest.raises(InputError, match=rf"settings\.toml has {name} = .*Put that back"):
        resume(folder, steps=10_000)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["curve.png", "metrics.csv", "run.json", "policy.safetensors"])
def test_a_file_that_is_open_elsewhere_does_not_end_the_run(name, tiny, tmp_path, monkeypatch):
    locked = []
    monkeypatch.setattr(time, "sleep", lambda _: None)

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


@pytest.mark.parametrize("meant", ["champion-v0", "champion-v1"])
def test_an_earlier_run_from_the_champion_keeps_the_champion_of_its_day(
    meant, tiny, weights, tmp_path, monkeypatch
):
    widths = dict.fromkeys(("situation_layers", "move_layers", "critic_layers"))
    settings = tiny(init=meant, preset="plain", **widths)
    whole = weights(train(settings.replace(out=tmp_path / "whole")))
    folder = train(settings.replace(out=tmp_path / "old"), callback=lambda _: False)
    # Earlier releases stored no preset, and the champion without its version.
    edit(folder / "settings.toml", 'preset = "plain"\n', "")
    edit(folder / "settings.toml", meant, "champion")
    if meant == "champion-v0":  # the first had only one kind of network
        edit(folder / "settings.toml", 'policy = "move-scorer"\n', "")
        edit(folder / "settings.toml", 'critic = "round"\n', "")
    saved = runs.load_trainer_state(folder)
    del saved.settings["preset"]
    saved.settings["init"] = "champion"
    again = train(TrainSettings.from_toml(folder / "settings.toml", out=tmp_path / "again"))
    monkeypatch.setattr(runs, "load_trainer_state", lambda _: saved)
    assert weights(again) == weights(resume(folder)) == whole


def test_a_budget_that_is_already_spent_is_refused(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    with pytest.raises(ValueError, match=r"total.*64 steps"):
        resume(folder, steps=10)
    assert (folder / "settings.toml").read_text() == (RUN / "settings.toml").read_text()


@pytest.mark.parametrize(
    "method",
    [{}, {"algo": "sb3"}, {"advantages": "paired"}, {"policy": "recurrent"}, {"pool_share": 0.5}],
    ids=str,
)
def test_a_run_in_which_a_seat_often_has_no_turn_resumes_exactly(method, tiny, weights, tmp_path):
    settings = tiny(mini=True, hand_size=1, deck={"dung": 0}, threads=1, steps=3000, **method)
    whole = train(settings.replace(out=tmp_path / "whole"))
    parts = train(settings.replace(out=tmp_path / "parts"), callback=lambda _: False)
    assert weights(parts) != weights(whole)
    assert weights(resume(parts)) == weights(whole)


def test_a_finished_run_goes_on_only_with_a_larger_budget(run, tmp_path, weights):
    folder = shutil.copytree(run, tmp_path / "run")
    assert weights(resume(folder)) == weights(run)
    assert weights(resume(folder, steps=3072)) != weights(run)
    assert json.loads((folder / "run.json").read_text())["steps"] == 3072


@pytest.mark.parametrize("name", ["policy.safetensors", "trainer.safetensors"])
def test_a_file_whose_second_half_is_zeros_is_refused(name, run, tmp_path):
    folder = shutil.copytree(run, tmp_path / "run")
    size = (folder / name).stat().st_size
    for length in (size // 2, size):
        os.truncate(folder / name, length)
    with pytest.raises(InputError, match=rf"{name} is damaged.*sha256"):
        (load_agent if name.startswith("policy") else resume)(folder)


@pytest.mark.parametrize("kind", ["{}", "{}/policy.safetensors", "sb3:{}/model.zip"])
def test_a_run_is_moved_without_its_opponent_and_resumes_exactly(
    kind, tiny, weights, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    train(tiny(out="één", steps=1, algo="sb3" if "sb3" in kind else "ppo"))
    agents = dict.fromkeys(("opponent", "check_against"), kind.format("één"))
    settings = tiny(check_matches=2, **agents)
    whole = weights(train(settings.replace(out="whole")))
    train(settings.replace(out="stopped"), callback=lambda _: False)
    resume("één", steps=4096)
    again = train(TrainSettings.from_toml("stopped/settings.toml", out="again"))
    assert weights(again) == whole
    shutil.rmtree("één")
    assert weights(resume(shutil.move("stopped", "elsewhere"))) == whole


def test_a_default_that_changes_later_changes_no_run(tiny, weights, tmp_path, monkeypatch):
    whole = train(tiny(policy=Scaled, out=tmp_path / "whole"))
    train(tiny(policy=Scaled, out=tmp_path / "stopped"), callback=lambda _: False)
    monkeypatch.setattr(Scaled.__init__, "__defaults__", (-3.0,))
    assert weights(resume(tmp_path / "stopped")) == weights(whole)


def test_the_last_save_waits_for_a_reader(tiny, tmp_path, monkeypatch):
    """Windows cannot replace a file that is open."""
    refusals, replace = [], Path.replace

    def refusing(path, target):
        if Path(target).name == "policy.safetensors" and refusals and refusals.pop():
            raise PermissionError(errno.EACCES, "in use by another process")
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    with pytest.warns(UserWarning, match="cannot replace"):
        train(tiny(out=tmp_path, steps=1), callback=lambda _: refusals.extend([True] * 100))
    assert read_checkpoint(tmp_path).steps == 512


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
def test_a_pause_uses_up_no_minutes(tiny_flags, tmp_path):
    flags = *tiny_flags, "--steps=1e9", "--out=run"
    with forked.Program(forked.ZWIJN, "train", *flags, cwd=tmp_path) as job:
        job.wait_for_rows(tmp_path / "run")
        os.kill(job.process.pid, signal.SIGSTOP)
        time.sleep(2)
        before = read_metrics(tmp_path / "run")
        os.kill(job.process.pid, signal.SIGCONT)
        job.wait_for_rows(tmp_path / "run", len(before) + 2)
    assert read_metrics(tmp_path / "run")[len(before) + 1]["seconds"] < before[-1]["seconds"] + 2
