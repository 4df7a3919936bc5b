"""Tables as JSON data. The page draws these, and works nothing out. `types.d.ts` has their form."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from zwijn_agents._common.text import seat_names
from zwijn_agents._play.story import ends_round, format_turn
from zwijn_agents._storage.records import Record
from zwijn_env import BatchEnv, Card, GameConfig, View
from zwijn_env._internal import Scene, format_house_rules, format_news
from zwijn_env.notation import name_move


def table_frame(
    view: View, hands: Mapping[int, Sequence[Card]], names: Sequence[str], config: GameConfig
) -> dict[str, Any]:
    """From the first seat's view. Of the hands it holds only those given, by seat."""
    scene = Scene(view, 0, hands, names, config)
    return {
        "seats": [
            {
                "name": name,
                "hand": hands.get(seat),
                "size": view.hand_sizes[seat],
                "known_dung": view.known_dung[seat],
                "score": view.scores[seat],
                "latest": scene.move_in_words(seat),
                "grunt": grunt.words if (grunt := scene.grunt(seat)) else "",
                "has_won": seat in scene.winners,
            }
            for seat, name in enumerate(names)
        ],
        "to_move": view.to_move,
        "round": view.round + 1,
        "rounds": view.rounds,
        "top": view.top,
        "top_is_lucky": view.top_is_lucky,
        "pending": view.pending,
        "piles": [view.draw_pile, view.discard_pile, view.specials_pile],
        "news": asdict(format_news(scene)),
    }


def round_result(before: View, after: View, names: Sequence[str]) -> dict[str, Any] | None:
    """What a move between these views scored, if it ended a round."""
    if not ends_round(before, after):
        return None
    return {
        "round": before.round + 1,
        "last_move": format_turn(before, after, names),
        "points": [new - old for old, new in zip(before.scores, after.scores, strict=True)],
    }


def replay_frames(record: Record) -> dict[str, Any]:
    """A table before each move and after the last, with every hand. The record must replay."""
    names, config = seat_names(record.players), record.config
    game = BatchEnv(1, record.seed, autoreset=False, config=config)
    step, steps, moves = game.reset(), [], []
    before: View | None = None
    for action in (*record.actions, None):
        view, hands = View.of(game.observe(0)[0]), dict(enumerate(game.get_position(0)["hands"]))
        result = round_result(before, view, names) if before else None
        steps.append({"table": table_frame(view, hands, names, config), "result": result})
        if action is not None:
            seat, own = int(step.player[0]), View.of(step.observation[0], step.action_mask[0])
            words = name_move(action, own, names[seat:] + names[:seat])
            moves.append({"seat": seat, "round": view.round + 1, "words": words})
            step, before = game.step([action]), view
    return {
        "names": names,
        "house_rules": format_house_rules(config),
        "steps": steps,
        "moves": moves,
    }
