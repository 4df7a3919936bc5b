"""What watches a run: the callback, its periodic evaluations, and its metrics."""

import csv
import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import forked
from zwijn_agents import TrainSettings, compare, load_agent, resume, train
from zwijn_agents._storage.runs import read_metrics

pytestmark = pytest.mark.slow
ZWIJN = Path(sys.executable).with_name("zwijn")


def steps_saved(folder):
    return json.loads((folder / "run.json").read_text())["steps"]


def summary(folder):
    return json.loads((Path(folder) / "run.json").read_text())


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "run")


@pytest.mark.parametrize("algo", ["ppo", "sb3"])
def test_the_callback_gets_each_row_and_only_false_stops(algo, tiny, tmp_path):
    rows, answers = [], iter([None, 0, "", True, False])

    def callback(metrics):
        rows.append(dict(metrics))
        metrics.clear()
        return next(answers)

    folder = train(tiny(out=tmp_path, algo=algo, steps=10**6), callback=callback)
    assert len(rows) == 5
    assert read_metrics(folder) == [pytest.approx(row, rel=1e-4) for row in rows]
    assert steps_saved(folder) == rows[-1]["steps"]


def test_a_resume_after_a_callback_keeps_the_schedules(run, tiny, weights, tmp_path):
    folder = train(tiny(out=tmp_path), callback=lambda _: np.False_)
    assert steps_saved(resume(folder, callback=lambda _: False)) == 1024
    assert weights(resume(folder)) == weights(run)


def test_a_callback_that_raises_loses_nothing(run, tiny, weights, tmp_path):
    with pytest.raises(ZeroDivisionError):
        train(tiny(out=tmp_path), callback=lambda metrics: 1 / (metrics["steps"] - 1024))
    assert steps_saved(tmp_path) == 1024
    assert weights(resume(tmp_path)) == weights(run)


def test_checks_fall_at_fixed_steps_whether_or_not_the_run_is_stopped(tiny, tmp_path):
    settings = tiny(out=tmp_path, steps=3584, check_steps=1000, check_matches=2, check_seconds=0)
    resume(train(settings, callback=lambda metrics: metrics["steps"] != 1536))
    checked = [row["steps"] for row in read_metrics(tmp_path) if "win_rate" in row]
    assert checked == [1024, 2048, 3072, 3584]


def test_checks_play_the_agent_that_is_named(tiny, tmp_path):
    rates = {}
    for name in ("random", "champion"):
        folder = train(tiny(out=tmp_path / name, check_against=name, check_matches=200))
        rates[name] = read_metrics(folder)[-1]["win_rate"]
    assert rates["champion"] + 0.3 < rates["random"]
    assert TrainSettings.from_toml(folder / "settings.toml").check_against == "champion-v2"
    with pytest.raises(ValueError, match="did you mean 'expert'"):
        train(tiny(out=tmp_path / "none", check_against="expart"))
    assert not (tmp_path / "none").exists()


def test_a_kept_checkpoint_is_the_policy_at_its_step(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, keep_steps=1000), callback=lambda m: m["steps"] < 1024)
    halfway = load_file(folder / "policy.safetensors")
    kept = sorted((resume(folder) / "checkpoints").iterdir())
    assert [path.name for path in kept] == ["1024.safetensors", "2048.safetensors"]
    np.testing.assert_equal(load_file(kept[0]), halfway)
    load_agent(kept[0])


def test_the_folder_holds_settings_metrics_logs_and_a_curve(tiny, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    settings = {"steps": 1000, "rounds": 2, "check_matches": 10}
    folder = train(tiny(out=tmp_path / "runs" / "first", **settings))
    assert folder == tmp_path / "runs" / "first"
    assert TrainSettings.from_toml(folder / "settings.toml") == tiny(**settings)
    summary = json.loads((folder / "run.json").read_text())
    assert (summary["finished"], summary["steps"]) == (True, 1024)
    rows = list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))
    assert [row["steps"] for row in rows] == ["512", "1024"]
    assert float(rows[-1]["win_rate_low"]) <= float(rows[-1]["win_rate"]) <= 1
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    board = EventAccumulator(str(folder / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("value_loss")] == [512, 1024]


def test_a_signal_breaks_off_a_long_check_and_saves(zwijn, tiny_flags, send, monkeypatch):
    from zwijn_agents._players.scripted import GreedyAgent

    calls, act = [], GreedyAgent.act_batch

    def signalling(*arguments):
        calls.append(send(signal.SIGTERM))
        return act(*arguments)

    monkeypatch.setattr(GreedyAgent, "act_batch", signalling)
    outcome = zwijn("train", *tiny_flags, "--check-steps=1", "--check-matches=1000000", "--out=r")
    assert (outcome.status, summary("r")["steps"], len(calls)) == (143, 512, 1)


def test_a_column_added_to_the_metrics_is_kept(copy):
    header, *rows = (copy / "metrics.csv").read_text().splitlines()
    lines = [f"note,{header}", *(f'"één, twee",{row}' for row in rows)]
    (copy / "metrics.csv").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    *old, new = (resume(copy, steps=2560) / "metrics.csv").read_text("utf-8").splitlines()
    assert (old, new[:6]) == (lines, ",2560,")


def test_a_notebooks_plotting_settings_do_not_end_the_run(tiny_flags, tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True")
    flags = *tiny_flags, "--check-matches=2", "--out=r"
    job = forked.Program(forked.ZWIJN, "train", *flags, cwd=tmp_path, MPLBACKEND="no_such", PATH="")
    assert job.finish()[0] == 0
    assert (tmp_path / "r" / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_a_false_of_torchs_stops_the_run(tiny, tmp_path):
    import torch

    assert steps_saved(train(tiny(out=tmp_path), callback=lambda _: torch.zeros(1) > 0)) == 512


def test_a_term_that_the_algorithm_adds_reaches_the_file(tiny, tmp_path, monkeypatch):
    from zwijn_agents.training._self_play import SelfPlay

    def with_a_term(algorithm, number, share_done, update=SelfPlay.update):
        steps, metrics = update(algorithm, number, share_done)
        return steps, metrics | ({"mine": number} if number else {})

    monkeypatch.setattr(SelfPlay, "update", with_a_term)
    resume(train(tiny(out=tmp_path), callback=lambda metrics: metrics["steps"] < 1024))
    rows = csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())
    assert [row["mine"] for row in rows] == ["", "1", "2", "3"]


@pytest.fixture(scope="module")
def checked(tiny, tmp_path_factory):
    return train(tiny(out=tmp_path_factory.mktemp("checked"), check_steps=1, check_matches=20))


def curve(folder):
    return compare([folder], matches=4).to_dict()["groups"][0]["curve"]


@pytest.mark.parametrize(
    ("delimiter", "point", "encoding"),
    [(",", ".", "utf-8-sig"), (";", ",", "cp1252"), ("\t", ".", "utf-16")],
)
def test_metrics_that_a_spreadsheet_has_sorted_and_saved_read_the_same(
    delimiter, point, encoding, checked, tmp_path
):
    file = shutil.copytree(checked, tmp_path / "run") / "metrics.csv"
    header, *rows = file.read_text().replace(",", delimiter).replace(".", point).splitlines()
    file.write_bytes("\r\n".join([header, *rows[::-1]]).encode(encoding))
    assert curve(file.parent) == curve(checked)
    assert read_metrics(resume(file.parent, steps=2560))[:-1] == read_metrics(checked)


def test_metrics_that_cannot_be_right_are_named_and_set_aside(checked, tmp_path):
    file = shutil.copytree(checked, tmp_path / "run") / "metrics.csv"
    file.write_text(text := file.read_text().replace(".", ""))  # points, taken for thousands
    assert curve(file.parent) is None
    assert "metrics.csv is not as" in compare([file.parent], matches=4).warnings[0]
    with pytest.warns(UserWarning, match=r"kept as metrics-1\.csv"):
        resume(file.parent, steps=2560)
    assert (file.parent / "metrics-1.csv").read_text() == text


@pytest.mark.filterwarnings("error")
def test_a_folder_that_is_renamed_meanwhile_leaves_a_whole_run(run, tiny, weights, tmp_path, capfd):
    def rename(metrics):
        if metrics["steps"] == 512:
            (tmp_path / "run").rename(tmp_path / "other")
        return metrics["steps"] < 1536

    folder = resume(train(tiny(out=tmp_path / "run"), callback=rename))
    assert (weights(folder), len(read_metrics(folder))) == (weights(run), 4)
    assert "Traceback" not in capfd.readouterr().err


def test_the_metrics_that_show_why_ppo_fails(tiny, tmp_path):
    rows = []
    settings = tiny(max_turns=3, learning_rate=0.004, max_grad_norm=1e-6, out=tmp_path)
    stored = read_metrics(train(settings, callback=rows.append))
    assert stored == [pytest.approx(row, rel=1e-5) for row in rows]
    assert [row["learning_rate"] for row in rows] == pytest.approx([0.004, 0.003, 0.002, 0.001])
    assert {row["round_length"] for row in rows} == {3}
    for row in rows:
        assert 0 <= row["clip_fraction"] < 1
        assert row["grad_norm"] > 1e-3  # before clipping
        assert row["explained_variance"] < 1
