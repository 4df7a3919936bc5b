"""The examples of a language model and of cloning. Neither test downloads anything."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *arguments])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_language_model_example_plays_a_models_answers(monkeypatch, capsys):
    def generate(chat, **_):
        answer = "Move: draw" if "refused" in chat[0]["content"] else "Pigs!"
        return [{"generated_text": [*chat, {"role": "assistant", "content": answer}]}]

    stand_in = SimpleNamespace(pipeline=lambda *_, **__: generate)
    monkeypatch.setitem(sys.modules, "transformers", stand_in)
    run("language_model.py", monkeypatch, "--matches=2", "--max-turns=4")
    output = capsys.readouterr().out
    assert re.search(r"^TextAgent .* 50.0%$", output, re.MULTILINE)
    assert "4 x 'Move: draw'" in output


@pytest.mark.slow
def test_the_clone_is_tested_on_other_deals():
    example = runpy.run_path(str(EXAMPLES / "clone_champion.py"))
    data, rows = example["champions_choices"](40)
    train, test = (np.unique(data["seed"][p]) for p in example["split_by_deal"](data["seed"], rows))
    assert (len(train), len(test), len(np.union1d(train, test))) == (18, 2, 20)


@pytest.mark.slow
def test_the_clone_learns(monkeypatch, capsys):
    run("clone_champion.py", monkeypatch, "--matches=200", "--epochs=2")
    chance, *_, last = map(float, re.findall(r"agrees? on ([\d.]+)%", capsys.readouterr().out))
    assert last > chance + 25
