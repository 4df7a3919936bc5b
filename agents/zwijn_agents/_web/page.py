"""A page as one file, with its scripts, styles and pictures inside, and the tables that it draws.

The page needs no network, and works nothing out. `static/types.d.ts` has the form of its data.
"""

import base64
import functools
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from zwijn_agents._common.text import seat_names
from zwijn_agents._play.match import ends_round, format_turn
from zwijn_agents._play.review import Review
from zwijn_agents._storage.records import Record, Replay
from zwijn_env import BatchEnv, Card, GameConfig, View
from zwijn_env._internal import Scene, figure_as_png, format_house_rules, format_news, palette
from zwijn_env.actions import Move
from zwijn_env.notation import name_move, rules

_STATIC = Path(__file__).with_name("static")
_VIEWER_STYLES = ("page.css", "table.css", "viewer.css")
_FIGURES = ("pig", "lucky", "farmer", "boar", "dung", "clover", "snout", "crown")
_FIGURE_PIXELS = 192
_PATH = re.compile(r"[^<>]*\S[/\\]\S[^<>]*")
_SHORT_NAME = 16  # letters that fit on any seat


def short_names(names: Sequence[str], beside: Sequence[str] = ()) -> list[str]:
    """Long paths, without the words at either end that they share, also with those `beside`."""
    paths = {
        name: re.findall(r"[^/\\_-]*[/\\_-]?", name)
        for name in (*names, *beside)
        if len(name) > _SHORT_NAME and _PATH.fullmatch(name)
    }
    if len(paths) < 2:
        return [Path(name).name if name in paths else name for name in names]
    words = list(paths.values())
    first, last = (
        next((place for place, each in enumerate(zip(*lists)) if len(set(each)) > 1), 0)  # noqa: B905
        for lists in (words, map(reversed, words))
    )
    first -= first > 0 and words[0][first - 1][-1] in "_-"  # "lr-0.01" says more than "0.01"
    cut = {name: "".join(w[first : len(w) - last]).strip("/\\_-") for name, w in paths.items()}
    return [cut.get(name) or (Path(name).name if name in paths else name) for name in names]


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


def round_result(
    position: Mapping[str, Any], action: int, last_move: str | None, names: Sequence[str]
) -> dict[str, Any]:
    """How that move ended its round. The seats go by their numbers."""
    # The game deals the next round at once. As the last round, this one stays on the table.
    config = GameConfig(**position["game_options"])
    batch = BatchEnv(1, 0, autoreset=False, config=config)
    batch.reset(positions=[{**position, "round": config.rounds - 1}])
    batch.step([action])
    end, mover = batch.get_position(0), position["player"]
    if not set(left := end["hands"][mover]) - {"dung"}:
        who = "You" if names[mover] == "you" else names[mover]
        reason = f"{who} went out{', with only dung left' * bool(left)}"
    elif end["passes"] >= len(names):
        reason = "Nobody went out: everybody passed, with no card left to draw"
    else:
        reason = f"Nobody went out: the round reached its limit of {config.max_turns:,} turns"
    return {
        "round": position["round"] + 1,
        "reason": reason,
        "last_move": last_move,
        "hands": end["hands"],
        "points": batch.round_results().penalties[0].tolist(),
    }


def move_frame(move: Move, view: View, names: Sequence[str]) -> dict[str, Any]:
    return {"action": move.action, "cards": move.cards, "words": name_move(move, view, names)}


def _as_shown(action: int, view: View, names: Sequence[str]) -> dict[str, Any]:
    """From the view, since only that knows a dung heap's pig."""
    return move_frame(next(m for m in view.legal_moves if m.action == action), view, names)


def _turns(record: Record, names: list[str]) -> Iterator[tuple[BatchEnv, int, View, list[str]]]:
    """Before each move and after the last: the game, who is to move, its view, and its names."""
    replay = Replay([record])
    for step, _ in replay:
        seat, view = int(step.player[0]), View.of(step.observation[0], step.action_mask[0])
        yield replay.batch, seat, view, names[seat:] + names[:seat]


def replay_frames(record: Record, names: list[str]) -> dict[str, Any]:
    """A step before each move, with every hand, and one after each round."""
    config, steps, moves = record.config, list[dict[str, Any]](), []
    rounds: list[list[int]] = []
    before: tuple[View, dict[str, Any]] | None = None
    for made, (batch, seat, own, from_mover) in enumerate(_turns(record, names)):
        view, position = View.of(batch.observe(0)[0]), batch.get_position(0)
        table = table_frame(view, dict(enumerate(position["hands"])), names, config)
        step = {"made": made, "table": table, "result": None}
        if before and ends_round(before[0], view):
            last_move = format_turn(before[0], view, names)
            result = round_result(before[1], record.actions[made - 1], last_move, names)
            rounds.append(result["points"])
            steps.append(step | {"result": result})
        if view.to_move is not None:
            steps.append(step)
        if made < len(record.actions):
            where = {"seat": seat, "round": view.round + 1, "step": len(steps) - 1}
            moves.append(where | _as_shown(record.actions[made], own, from_mover))
        before = view, position
    game = {"house_rules": format_house_rules(config), "rules": rules(config)}
    return {"names": names, "steps": steps, "moves": moves, "rounds": rounds, **game}


def review_frames(review: Review, names: list[str]) -> dict[str, Any]:
    """Each move also has the `better` one as the page shows it, if there is one."""
    data, turns = review.to_dict(), _turns(review.record, names)
    for move, (_, _, view, from_mover) in zip(data["moves"], turns, strict=False):
        is_best = move["best"] == move["action"]
        move["better"] = None if is_best else _as_shown(move["best"], view, from_mover)
    return data


def review_page(review: Review) -> str:
    names = seat_names(short_names(review.record.players))
    data = {"replay": replay_frames(review.record, names), "review": review_frames(review, names)}
    return _make_page("review-page.js", _VIEWER_STYLES, data)


def app_page(offer: Mapping[str, Any]) -> str:
    return _make_page("app.js", [*_VIEWER_STYLES, "play.css"], offer)


def _make_page(first_script: str, styles: Sequence[str], data: object) -> str:
    """A script imports another as "zwijn/NAME.js", and only those that are imported run."""
    style = "".join((_STATIC / name).read_text("utf-8") for name in styles)
    scripts = {
        f"zwijn/{path.name}": _data_url("text/javascript;charset=utf-8", path.read_bytes())
        for path in sorted(_STATIC.glob("*.js"))
    }
    text = json.dumps(data).replace("<", "\\u003c")  # or a name could close its element
    # No name can hold the hash of the text that it is in, so only our own scripts run.
    nonce = hashlib.sha256(text.encode()).hexdigest()
    allowed = f"script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:"
    return f"""<!doctype html>
<html lang="en" data-made-by="zwijn">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; base-uri 'none'; connect-src 'self'; {allowed}">
<title>Zwijntjeskermis</title>
<link rel="icon" href="{_picture("snout")}">
<style>{_artwork()}
{style}</style>
<script type="importmap" nonce="{nonce}">{json.dumps({"imports": scripts})}</script>
<script type="application/json" id="data">{text}</script>
<script type="module" nonce="{nonce}">import "zwijn/{first_script}";</script>
<body><noscript>This page needs JavaScript.</noscript></body>
</html>
"""


def _data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


@functools.cache
def _picture(name: str) -> str:
    return _data_url("image/png", figure_as_png(name, _FIGURE_PIXELS))


def _artwork() -> str:
    """The figures and colours of the pictures, for the styles to use."""
    colours = {
        name.lower().replace("_", "-"): colour
        for name, colour in vars(palette).items()
        if name.isupper() and isinstance(colour, tuple)
    }
    rules = [
        f":root {{ {' '.join(f'--{name}: rgb{colour};' for name, colour in colours.items())} }}",
        *(f".figure.{name} {{ background-image: url({_picture(name)}); }}" for name in _FIGURES),
        *(f'[data-card="{c}"] {{ --field: rgb{rgb}; }}' for c, rgb in palette.CARD_FIELDS.items()),
    ]
    return "\n".join(rules)
