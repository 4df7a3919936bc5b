"""A page as one file, with its scripts, styles and pictures inside. It needs no network."""

import base64
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from zwijn_agents._play.review import Review
from zwijn_agents._viewer.frames import replay_frames
from zwijn_env._internal import figure_as_png, palette

STATIC = Path(__file__).with_name("static")
OPENING = '<!doctype html>\n<html lang="en" data-made-by="zwijn">'

_FIGURES = ("pig", "lucky", "farmer", "boar", "dung", "clover", "snout", "crown")
_FIGURE_PIXELS = 192


def review_page(review: Review) -> str:
    data = {"replay": replay_frames(review.record), "review": review.to_dict()}
    return make_page([STATIC], "review-page.js", data)


def make_page(folders: Sequence[Path], first_script: str, data: object) -> str:
    """With all styles and scripts of the folders. A script imports another as "zwijn/NAME.js"."""
    styles = [
        path.read_text("utf-8") for folder in folders for path in sorted(folder.glob("*.css"))
    ]
    scripts = {
        f"zwijn/{path.name}": _data_url("text/javascript;charset=utf-8", path.read_bytes())
        for folder in folders
        for path in sorted(folder.glob("*.js"))
    }
    text = json.dumps(data).replace("<", "\\u003c")  # or a name could close its element
    # No name can hold the hash of the text that it is in, so only our own scripts run.
    nonce = hashlib.sha256(text.encode()).hexdigest()
    allowed = f"script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:"
    return f"""{OPENING}
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; base-uri 'none'; connect-src 'self'; {allowed}">
<title>Zwijntjeskermis</title>
<link rel="icon" href="{_picture("snout")}">
<style>{_artwork()}
{"".join(styles)}</style>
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
