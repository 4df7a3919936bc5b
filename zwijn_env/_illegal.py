"""The error for an illegal action, and its message."""

from zwijn_env._checks import InputError, as_scalar, is_integer, shown
from zwijn_env._config import GameConfig
from zwijn_env._view import View
from zwijn_env.actions import NUM_ACTIONS, decode
from zwijn_env.notation._reasons import why_illegal

_MOVES_LISTED = 8


class IllegalActionError(InputError):
    """An action that is masked, out of range or not an integer. Nothing was changed."""


def illegal_action_message(action: object, view: View, config: GameConfig) -> str:
    """The action, the cause, and what would be legal."""
    action = as_scalar(action)
    if not is_integer(action) or not 0 <= action < NUM_ACTIONS:
        cause = (
            f"action {shown(action)} is illegal: it must be an integer from 0 to {NUM_ACTIONS - 1}"
        )
    else:
        move = decode(action)
        cause = f"action {action} ({move}) is illegal: {why_illegal(move, view, config)}"
    listed = [f"{move.action} ({move})" for move in view.legal_moves[:_MOVES_LISTED]]
    if len(view.legal_moves) > _MOVES_LISTED:
        listed.append(f"and {len(view.legal_moves) - _MOVES_LISTED} more")
    return f"{cause}. Legal: {', '.join(listed) or 'nothing'}"
