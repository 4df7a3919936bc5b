"""Whatever a command prints as a move, every reader accepts."""

import io
import re
import sys

import numpy as np
import pytest

from zwijn_agents import hint
from zwijn_agents._play.match import format_turn
from zwijn_agents._play.terminal import Person, Screen
from zwijn_env import MINI_GAME, BatchEnv, GameConfig, InputError, View, actions, notation
from zwijn_env._internal import Scene, format_news
from zwijn_env.actions import Kind
from zwijn_env.notation._describe import table_text

NAMES = ["you", "champion 1", "runs/first (old)", "2", "a", "my_agents:Best"]
HOUSE = {"lucky_alone": "any", "farmer_passes": True, "boar_pig": "match", "hand_size": 4}
CONFIGS = [
    *(GameConfig(seats, grunt="manual" if seats % 2 else "auto") for seats in range(2, 7)),
    *(GameConfig(seats, grunt="manual", deck={"lucky": 8}, **HOUSE) for seats in (2, 6)),
    MINI_GAME,
]
each_config = pytest.mark.parametrize("config", CONFIGS, ids=range(len(CONFIGS)))


def tables(config, positions, observe):
    """Positions of seeded play, a few for each kind of move, with the mover's observation."""
    played = positions(config)
    vectors, masks = observe(played, config)
    kinds = np.array([actions.decode(action).kind for action in range(actions.NUM_ACTIONS)])
    having = (np.flatnonzero(masks[:, kinds == kind].any(axis=1)) for kind in Kind)
    for row in {row for rows in having for row in rows[:: len(rows) // 2 + 1]}:
        yield played[row], {"observation": vectors[row], "action_mask": masks[row]}


def told_afterwards(config, position, before, names):
    """For each legal move: how a story, the text and the picture tell it once it is made."""
    moves = before.legal_moves
    batch = BatchEnv(len(moves), seed=0, config=config, autoreset=False)
    batch.reset(positions=[position] * len(moves))
    batch.step([move.action for move in moves])
    for vector in batch.observe(position["player"]):
        after = View.of(vector)
        scene = Scene(after, 0, {}, names, config)
        told = [table_text(after, 0, {}, names, config).splitlines()[2]]
        if story := format_turn(before, after, names):
            told.append(story.removeprefix("you "))
        if not before.grunt_due:
            told.append(scene.move_in_words(0))
            if scene.last_mover == 0 and not after.pending:
                told.append(format_news(scene).below or format_news(scene).headline)
        yield told


@pytest.mark.slow
@each_config
def test_every_legal_move_is_read_back_as_each_command_prints_it(
    config, positions, observe, monkeypatch, capsys
):
    names, kinds = NAMES[: config.num_players], set()
    person = Person(config, names, Screen(colour=False), None)
    for position, observation in tables(config, positions, observe):
        view = View.of(observation)
        described = notation.describe(observation, config).split("Your legal moves:\n")[1]
        hinted = {move: words for move, words, _ in hint(position, "random", config).moves}
        capsys.readouterr()
        person._list(view.legal_moves, view)
        listed = re.findall(r"^ +\w+\) (.*)", capsys.readouterr().out, re.MULTILINE)
        told = told_afterwards(config, position, view, names)
        for move, line, entry, stories in zip(
            view.legal_moves, described.splitlines(), listed, told, strict=True
        ):
            kinds.add(move.kind)
            nameless = [actions.to_words(move.action), line, hinted[move]]
            for words in nameless:
                assert notation.parse(words, observation) == move.action, words
            for words in {*nameless, entry, *stories}:
                assert notation.parse(words, view, config, names) == move.action, words
                if move.kind == Kind.GRUNT:  # a person types it with the turn before
                    continue
                if words in nameless or not move.target:
                    assert actions.from_words(words) == move.action, words
                monkeypatch.setattr(sys, "stdin", io.StringIO(f"{words}\n"))
                assert person.choose(view) == move, words
    lacking = {Kind.GRUNT} if config.grunt == "auto" else set()
    lacking |= {Kind.FARMER, Kind.BOAR_ANSWER} if config == MINI_GAME else set()
    assert kinds == set(Kind) - lacking


@pytest.mark.slow
@each_config
def test_every_illegal_action_is_refused_with_a_reason(config, positions, observe):
    for _, observation in list(tables(config, positions, observe))[::2]:
        view = View.of(observation)
        for action in np.flatnonzero(observation["action_mask"] == 0):
            with pytest.raises(InputError) as caught:
                notation.parse(actions.to_words(action), view, config)
            assert "the mask forbids it" not in str(caught.value)
