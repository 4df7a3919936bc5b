"""All that `zwijn_agents` may use of this package's private parts. It is no public interface."""

from zwijn_env._cards import (
    BOAR,
    DUNG,
    FARMER,
    LUCKY,
    MAX_DECK,
    MAX_DUNG,
    NUM_CARDS,
    NUM_VALUES,
    PENALTIES,
)
from zwijn_env._checks import (
    MAX_SEED,
    as_integers,
    as_scalar,
    check_choice,
    check_integer,
    check_keys,
    check_seed,
    is_integer,
    shown,
    suggest,
)
from zwijn_env._compile import compiled, inlined, kernel
from zwijn_env._config import (
    MAX_PLAYERS,
    MAX_ROUNDS,
    MAX_TURNS,
    MIN_PLAYERS,
    make_config,
)
from zwijn_env._core import layout as at
from zwijn_env._core.layout import Field
from zwijn_env._core.rules import hand_penalty
from zwijn_env._core.state import Array
from zwijn_env._illegal import illegal_action_message, why_illegal
from zwijn_env._picture.renderer import (
    RENDER_FPS,
    RENDER_MODES,
    Renderer,
    Rendering,
    warn_of_no_mode,
)
from zwijn_env._position import options_of
from zwijn_env._redeal import fill_hands, sketch_position
from zwijn_env._text import GRUNT_WORDS, count_cards, tell_demand, tell_move

__all__ = [
    "BOAR",
    "DUNG",
    "FARMER",
    "GRUNT_WORDS",
    "LUCKY",
    "MAX_DECK",
    "MAX_DUNG",
    "MAX_PLAYERS",
    "MAX_ROUNDS",
    "MAX_SEED",
    "MAX_TURNS",
    "MIN_PLAYERS",
    "NUM_CARDS",
    "NUM_VALUES",
    "PENALTIES",
    "RENDER_FPS",
    "RENDER_MODES",
    "Array",
    "Field",
    "Renderer",
    "Rendering",
    "as_integers",
    "as_scalar",
    "at",
    "check_choice",
    "check_integer",
    "check_keys",
    "check_seed",
    "compiled",
    "count_cards",
    "fill_hands",
    "hand_penalty",
    "illegal_action_message",
    "inlined",
    "is_integer",
    "kernel",
    "make_config",
    "options_of",
    "shown",
    "sketch_position",
    "suggest",
    "tell_demand",
    "tell_move",
    "warn_of_no_mode",
    "why_illegal",
]
