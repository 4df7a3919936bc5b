"""A page as one file, with its scripts, styles and pictures inside, and the tables that it draws.

The page needs no network, and works nothing out. `static/types.d.ts` has the form of its data.
"""

import base64
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from zwijn_agents._common.text import seat_names
from zwijn_agents._play.match import ends_round, format_turn
from zwijn_agents._play.review import Review
from zwijn_agents._storage.records import Record, Replay
from zwijn_env import Card, GameConfig, View
from zwijn_env._internal import Scene, figure_as_png, format_house_rules, format_news, palette
from zwijn_env.notation import name_move

_STATIC = Path(__file__).with_name("static")
_VIEWER_STYLES = ("page.css", "table.css", "viewer.css")
_FIGURES = ("pig", "lucky", "farmer", "boar", "dung", "clover", "snout", "crown")
_FIGURE_PIXELS = 192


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
    replay, steps, moves = Replay([record]), [], []
    before: View | None = None
    for step, actions in replay:
        view, hands = View.of(replay.batch.observe(0)[0]), replay.batch.get_position(0)["hands"]
        table = table_frame(view, dict(enumerate(hands)), names, config)
        result = round_result(before, view, names) if before else None
        steps.append({"table": table, "result": result})
        if len(actions):
            seat, own = int(step.player[0]), View.of(step.observation[0], step.action_mask[0])
            words = name_move(int(actions[0]), own, names[seat:] + names[:seat])
            moves.append({"seat": seat, "round": view.round + 1, "words": words})
        before = view
    house_rules = format_house_rules(config)
    return {"names": names, "house_rules": house_rules, "steps": steps, "moves": moves}


def review_page(review: Review) -> str:
    data = {"replay": replay_frames(review.record), "review": review.to_dict()}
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
