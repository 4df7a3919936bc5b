"""Training learns, writes a complete folder, and overwrites nothing."""

import csv
import json
import shutil

import pytest
from safetensors import safe_open

from zwijn_agents import TrainSettings, evaluate, resume, train
from zwijn_env import ENV_VERSION, GameConfig

pytestmark = pytest.mark.slow


def test_self_play_learns_to_beat_greedy(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, games=512, rollout_steps=16, steps=400_000))
    result = evaluate([folder, "greedy"], GameConfig(num_players=2), matches=1000)
    assert result.agents[0].win_rate_ci[0] > 0.55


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


def test_a_checkpoint_states_its_versions_and_game_options(run, tiny):
    with safe_open(run / "policy.safetensors", "np") as file:
        header = json.loads(file.metadata()["zwijn"])
    assert (header["format"], header["env_version"]) == (1, ENV_VERSION)
    assert [GameConfig(**options) for options in header["game_options"]] == tiny().tables


def test_a_run_is_never_overwritten(run, tiny, tmp_path, contents):
    folder = shutil.copytree(run, tmp_path / "run")
    before = contents(folder)
    with pytest.raises(ValueError, match=r"never overwritten.*--resume"):
        train(tiny(out=folder, seed=1))
    assert contents(folder) == before


@pytest.mark.parametrize("out", [".", "notes.txt"])
def test_other_files_are_never_overwritten(out, tiny, tmp_path, contents):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="never overwritten"):
        train(tiny(out=tmp_path / out))
    assert contents(tmp_path) == {tmp_path / "notes.txt": b"mine"}


def test_unnamed_runs_get_folders_of_their_own(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = {train(tiny(steps=1)).resolve() for _ in range(2)}
    assert len(folders) == 2
    assert folders == set((tmp_path / "runs").iterdir())


def test_a_run_by_minutes_uses_up_its_budget(tiny, tmp_path):
    folder = train(tiny(out=tmp_path, steps=None, minutes=0.002))
    summary = json.loads((folder / "run.json").read_text())
    assert summary["finished"]
    assert summary["steps"] > 0


def test_a_finished_run_goes_on_only_with_a_larger_budget(run, tmp_path, weights):
    folder = shutil.copytree(run, tmp_path / "run")
    assert weights(resume(folder)) == weights(run)
    assert weights(resume(folder, steps=3072)) != weights(run)
    assert json.loads((folder / "run.json").read_text())["steps"] == 3072


def test_init_starts_from_another_policy(run, tiny, tmp_path):
    from safetensors.numpy import load_file

    folder = train(tiny(out=tmp_path, init=run, seed=1, steps=1, learning_rate=1e-9))
    before, after = (load_file(each / "policy.safetensors") for each in (run, folder))
    for name, tensor in before.items():
        assert abs(after[name] - tensor).max() < 1e-6
