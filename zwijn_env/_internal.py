"""All that `zwijn_agents` may use of this package's private parts. It is no public interface."""

from zwijn_env._adapter import Adapter, OnIllegal, position_in, render_metadata
from zwijn_env._batch import MAX_GAMES, MixedBatch
from zwijn_env._cards import (
    BOAR,
    DUNG,
    FARMER,
    LUCKY,
    MAX_COPIES,
    MAX_DECK,
    MAX_DUNG,
    NUM_CARDS,
    NUM_VALUES,
    PENALTIES,
)
from zwijn_env._checks import (
    MAX_SEED,
    OrderError,
    as_integers,
    as_scalar,
    check_boolean,
    check_choice,
    check_integer,
    check_keys,
    check_memory,
    check_seed,
    from_torch,
    is_integer,
    shown,
    suggest,
)
from zwijn_env._compile import compiled, inlined, kernel, summing_kernel
from zwijn_env._config import (
    MAX_HAND_SIZE,
    MAX_PLAYERS,
    MIN_PLAYERS,
    OPTIONS,
    make_config,
)
from zwijn_env._core import layout as at
from zwijn_env._core.games import OwnsArrays, fresh_seed
from zwijn_env._core.layout import Field
from zwijn_env._core.moves import name_pig
from zwijn_env._core.rules import MOST_GRUNTS, hand_penalty
from zwijn_env._core.state import Array
from zwijn_env._picture import palette
from zwijn_env._picture.renderer import figure_as_png
from zwijn_env._picture.scene import Scene, format_news
from zwijn_env._position import fill_hands, options_of, sketch_position
from zwijn_env._view import view_with_mask
from zwijn_env.notation._describe import format_grunting, format_house_rules
from zwijn_env.notation._reading import (
    check_length,
    find_moves,
    names_a_move,
    narrow_moves,
    read_cards,
    read_top,
    take_grunts,
)
from zwijn_env.notation._writing import (
    count_cards,
    format_demand,
    format_move,
    illegal_action_message,
)
