"""`zwijn compare`: the figures are those of `evaluate`, and the reader is told what to doubt."""

import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from zwijn_agents import AgentError, compare, evaluate, load_agent, train_seeds
from zwijn_env import GameConfig, InputError

TWO = GameConfig(num_players=2)


@pytest.fixture(scope="module")
def study(tiny, tmp_path_factory):
    """Two folders of two seeds each. They are shared, so copy one before changing it."""
    root, groups = tmp_path_factory.mktemp("study"), {"a": {}, "b": {"clip": 0.1, "steps": 1024}}
    return [
        train_seeds(tiny(out=root / name, check_matches=8, **changes), [0, 1], callback=id)
        for name, changes in groups.items()
    ]


def test_agents_get_the_figures_of_an_evaluation():
    result = compare(["greedy", load_agent("expert")], "random", TWO, matches=200, seed=3)
    greedy, expert = result.groups
    alone = evaluate(["greedy", "random"], TWO, matches=200, seed=3).agents[0]
    assert (greedy.win_rate, greedy.win_rate_ci) == (alone.win_rate, alone.win_rate_ci)
    assert (greedy.difference, greedy.steps) == (None, None)
    assert expert.difference == pytest.approx(expert.win_rate - greedy.win_rate)
    assert expert.difference_ci[0] < expert.difference < expert.difference_ci[1]
    assert expert.chance_of_better is None  # one run each would make it 0 or 1
    assert "100%" not in str(result)


@pytest.mark.slow
def test_folders_of_seeds_are_compared_run_by_run_in_their_own_game(zwijn, study):
    outcome = zwijn("compare", *study, "--names=a,b", "--matches=40", "--json")
    found = json.loads(outcome.out)
    assert (found["num_players"], found["against"], found["matches"]) == (2, "greedy", 40)
    for folder, group in zip(study, found["groups"], strict=True):
        tables = [[folder / f"seed-{seed}", "greedy"] for seed in (0, 1)]
        rates = [evaluate(table, TWO, matches=40).agents[0].win_rate for table in tables]
        assert group["win_rates"] == pytest.approx(rates)
        assert group["win_rate"] == pytest.approx(np.mean(rates))
    assert [group["curve"]["steps"] for group in found["groups"]] == [
        [512, 1024, 1536, 2048],
        [512, 1024],
    ]
    assert 0 <= found["groups"][1]["chance_of_better"] <= 1
    assert found["settings"] == {"steps": {"a": 2048, "b": 1024}, "clip": {"a": 0.2, "b": 0.1}}
    (warning,) = found["warnings"]
    assert "budgets are unequal" in warning
    assert warning in outcome.err


@pytest.mark.slow
def test_the_reader_is_told_what_to_doubt(study, tmp_path):
    def doubts(*groups):
        return " ".join(compare(groups, matches=2).warnings)

    a, b = study
    twin = shutil.copytree(b / "seed-0", tmp_path / "other")  # other weights, the same settings
    shutil.copy(a / "seed-1" / "policy.safetensors", twin)
    shutil.copy(a / "seed-0" / "settings.toml", twin)
    assert doubts(a, "expert") == ""
    assert "is one seed" in doubts(a / "seed-0")
    assert "share a seed" in doubts([a / "seed-0", twin])
    assert "differ in more than their seed: steps, clip" in doubts([a / "seed-0", b / "seed-1"])


@pytest.fixture
def group(study, tmp_path):
    return shutil.copytree(study[0], tmp_path / "group")


@pytest.mark.slow
def test_a_group_is_all_the_distinct_runs_in_its_folder(study, group):
    def count(group):
        return len(compare({"g": group}, matches=2).groups[0].win_rates)

    shutil.copytree(group / "seed-0", group / "seed-0 copy")
    assert count(group) == count([group, group / "seed-1", study[0]]) == 2
    shutil.copytree(study[1] / "seed-1", group / "seed-7")
    assert count(group) == 3
    shutil.rmtree(group / "seed-1")
    assert count(group) == 2
    (group / "seeds.json").unlink()
    assert count(group) == 2


@pytest.mark.slow
def test_finished_and_unfinished_runs_are_mixed_only_on_request(zwijn, study, group):
    shutil.copy(study[1] / "seed-1" / "policy.safetensors", group / "seed-1")  # half of the steps
    status, out, err = zwijn("compare", "group", "--matches=2")
    assert (status, out, "--allow-unfinished" in err) == (2, "", True)
    files = "--csv=t.csv", "--markdown=t.md", "--latex=t.tex", "--plot=t.svg"
    command = "compare", "group", "--matches=2", "--allow-unfinished"
    texts = [zwijn(*command, *files).out, zwijn(*command, "--json").out]
    texts += [Path(flag.split("=")[1]).read_text("utf-8") for flag in files]
    for text in texts:
        assert "unfinished" in re.sub(r"(?m)^%.*", "", text)  # and not only in a comment


@pytest.mark.slow
def test_a_run_that_has_not_started_is_unfinished(group):
    (group / "seed-1" / "policy.safetensors").unlink()
    with pytest.raises(InputError, match="1 of its 2 did not finish"):
        compare([group])
    result = compare([group], matches=2, allow_unfinished=True)
    assert "1 of the seeds" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_curve_survives_a_spreadsheet(study, group):
    file = group / "seed-0" / "metrics.csv"
    header, *rows = file.read_text().splitlines()
    file.write_text("\r\n".join([header, *rows[::-1], ""]), "utf-8-sig", newline="")
    saved, original = compare([group, study[0]], matches=2).to_dict()["groups"]
    assert saved["curve"] == original["curve"]


@pytest.mark.slow
def test_a_lost_file_of_metrics_is_named_and_draws_no_flat_curve(study, group, tmp_path):
    (file := group / "seed-1" / "metrics.csv").unlink()
    result = compare({"lost": group, "whole": study[0]}, matches=2)
    assert str(file) in str(result)
    with pytest.warns(UserWarning, match="lost is not in the plot"):
        result.save_plot(tmp_path / "t.svg")
    assert "<!-- lost -->" not in (tmp_path / "t.svg").read_text("utf-8")


@pytest.mark.slow
def test_one_run_s_band_is_the_interval_of_its_checks(study):
    curve = compare([study[0] / "seed-0"], matches=2).to_dict()["groups"][0]["curve"]
    rows = list(csv.DictReader((study[0] / "seed-0" / "metrics.csv").read_text().splitlines()))
    for end in ("low", "high"):
        assert curve[end] == pytest.approx([float(row[f"win_rate_{end}"]) for row in rows])


@pytest.mark.slow
@pytest.mark.parametrize("has_curves", [True, False])
def test_a_long_name_leaves_the_plot_its_width(has_curves, study, tmp_path):
    name = "runs/" + "a-rather-long-name/" * 7
    compare({name: study[0] if has_curves else "random"}, matches=2).save_plot(tmp_path / "t.svg")
    drawn = (tmp_path / "t.svg").read_text("utf-8")
    width = float(re.search(r'<clipPath.*?width="([\d.]+)"', drawn, re.DOTALL)[1])
    assert width > 0.8 * 6 * 72


def test_agents_that_win_every_match_may_still_differ():
    result = compare(["expert", "champion-v0"], "random", TWO, matches=20, seed=0)
    low, high = result.groups[1].difference_ci
    assert [group.win_rate for group in result.groups] == [1, 1]
    assert low < -0.1 < 0.1 < high


def test_a_comparison_that_is_stopped_keeps_the_runs_that_played(tmp_path):
    class Broken:
        def act(self, observation):
            raise KeyError

    with pytest.raises(AgentError) as caught:
        compare({"a": "greedy", "b": ["random", Broken()], "c": "expert"}, matches=4, rounds=1)
    result = caught.value.partial_result
    assert [(group.name, len(group.win_rates)) for group in result.groups] == [("a", 1), ("b", 1)]
    assert (result.to_dict()["partial"], "partial" in str(result)) == (True, True)
    for form in ("csv", "markdown", "latex", "plot"):
        getattr(result, f"save_{form}")(file := tmp_path / f"{form}.svg")
        assert "partial" in re.sub(r"(?m)^%.*", "", file.read_text("utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ending", "opening"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89PNG")]
)
def test_the_curves_are_drawn_in_the_format_of_the_file_s_ending(zwijn, study, ending, opening):
    flags = "--names=_a $x^$,b,fixed", "--matches=4", f"--plot=curves.{ending}"
    assert zwijn("compare", *study, "expert", *flags).status == 0
    drawn = Path(f"curves.{ending}").read_bytes()
    assert drawn.startswith(opening)
    assert ending != "svg" or b"<!-- _a $x^$ -->" in drawn
    assert b"/Type3" not in drawn


def test_names_stay_text_in_every_table(tmp_path):
    names = ["=1+1", r"a_b|<i> & 5% \end{tabular}", "[two\nlines]"]
    result = compare(dict.fromkeys(names, "random"), "random", TWO, matches=4)
    result.save_csv(tmp_path / "t.csv")
    result.save_markdown(tmp_path / "t.md")
    result.save_latex(tmp_path / "t.tex")
    with (tmp_path / "t.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["group"] for row in rows[:2]] == ["'=1+1", names[1]]
    assert float(rows[0]["win_rate"]) == result.groups[0].win_rate
    markdown = (tmp_path / "t.md").read_text().splitlines()
    assert markdown[3].startswith(r"| a\_b\|\<i\> \& 5% \\end{tabular} | 1 |")
    assert markdown[5] == ""
    latex = (tmp_path / "t.tex").read_text().splitlines()
    escaped = r"a\_b\textbar{}\textless{}i\textgreater{} \& 5\% \textbackslash{}end\{tabular\} & 1"
    assert latex[5].startswith(escaped)
    assert latex[6].startswith("{[}two")
    assert [group["name"] for group in result.to_dict()["groups"]] == names


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ("greedy", "must be a list"),
        ([], "at least one group"),
        ([[]], "at least one run"),
        (["greedy", "greedy"], "two groups are called"),
        (["no/such/run"], "no/such/run"),
    ],
)
def test_groups_that_cannot_be_compared_are_refused(groups, cause):
    with pytest.raises(InputError, match=cause):
        compare(groups)


@pytest.mark.slow
def test_checkpoints_bring_their_steps_and_their_game(study):
    files = {folder.name: folder / "seed-0" / "policy.safetensors" for folder in study}
    result = compare(files, matches=4)
    assert [group.steps for group in result.groups] == [2048, 1024]
    assert result.config.num_players == 2
    assert "The budgets are unequal" in result.warnings[-1]


@pytest.mark.slow
def test_every_output_names_the_house_rules_and_the_settings(study, tmp_path):
    result = compare(study, matches=4, hand_size=5)
    for form in ("markdown", "latex", "csv"):
        getattr(result, f"save_{form}")(tmp_path / form)
    for text in (str(result), *((tmp_path / form).read_text() for form in ("markdown", "latex"))):
        assert "with --hand-size 5" in text
        assert "clip" in text
    row = next(csv.DictReader((tmp_path / "csv").read_text("utf-8-sig").splitlines()))
    assert json.loads(row["game_options"])["hand_size"] == 5


def test_an_agent_that_is_no_run_is_not_called_one_seed():
    assert compare([load_agent("expert")], config=TWO, matches=4).warnings == ()


@pytest.mark.slow
def test_a_folder_of_seeds_says_what_it_has_lost(tiny, tmp_path):
    folder = train_seeds(tiny(steps=1, out=tmp_path), "0-2", callback=print)
    shutil.rmtree(folder / "seed-2")
    assert compare([folder], matches=4).warnings == (f"{folder} has lost seed-2.",)
    (folder / "seed-1" / "settings.toml").unlink()
    with pytest.raises(InputError, match=r"seed-1 has lost its settings\.toml"):
        compare([folder], matches=4)
