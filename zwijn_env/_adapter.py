"""What the environments of PettingZoo, Gymnasium and Stable-Baselines3 have in common."""

import copy
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from zwijn_env._checks import (
    IllegalActionError,
    InputError,
    as_scalar,
    check_choice,
    check_integer,
    is_integer,
    shown,
)
from zwijn_env._config import GameConfig
from zwijn_env._core.games import OwnsArrays
from zwijn_env._core.moves import NUM_ACTIONS
from zwijn_env._picture.renderer import Renderer, Rendering, display_names
from zwijn_env._picture.scene import Scene
from zwijn_env._view import View
from zwijn_env.notation._writing import illegal_action_message

OnIllegal: TypeAlias = Literal["raise", "forfeit"]

_RENDER_MODES = ("ansi", "human", "rgb_array")
_FORFEITS_TOLD = 2


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(_RENDER_MODES), "render_fps": 2}


def position_in(options: object) -> Any:
    """The position among the options of `reset`, or None."""
    if not (options is None or isinstance(options, Mapping)):
        raise InputError(f"options must be a dict or None, not {shown(options)}")
    return (options or {}).get("position")


class Adapter(OwnsArrays):
    """The settings, each checked whenever it is set; rendering; and the answer to illegal moves."""

    metadata: dict[str, Any]

    def __init__(
        self,
        config: GameConfig,
        on_illegal: OnIllegal,
        render_mode: str | None,
        render_seat: int | None,
        render_names: Sequence[str] | None,
    ) -> None:
        self._config = config
        self._renderer = Renderer()
        self._forfeits_told = 0
        self.metadata = copy.deepcopy(self.metadata)  # not the class's, which all would share
        self.render_mode, self.render_seat = render_mode, render_seat
        self.render_names, self.on_illegal = render_names, on_illegal

    @property
    def config(self) -> GameConfig:
        return self._config

    @config.setter
    def config(self, config: GameConfig) -> None:
        raise InputError("config cannot change in an environment; make a new one")

    @property
    def on_illegal(self) -> OnIllegal:
        return self._on_illegal

    @on_illegal.setter
    def on_illegal(self, answer: OnIllegal) -> None:
        check_choice("on_illegal", answer, ("raise", "forfeit"))
        self._on_illegal = answer

    @property
    def render_mode(self) -> str | None:
        return self._render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        check_choice("render_mode", mode, (None, *_RENDER_MODES))
        self._render_mode = mode

    @property
    def render_seat(self) -> int | None:
        return self._render_seat

    @render_seat.setter
    def render_seat(self, seat: int | None) -> None:
        last = self._config.num_players - 1
        self._render_seat = None if seat is None else check_integer("render_seat", seat, 0, last)

    @property
    def render_names(self) -> Sequence[str] | None:
        return self._render_names

    @render_names.setter
    def render_names(self, names: Sequence[str] | None) -> None:
        self._render_names = display_names(names, self._config.num_players)

    def render(self) -> Any:
        raise NotImplementedError

    def _look(self, game: int, seat: int) -> tuple[View, dict[str, Any], int | None]:
        """That seat's view of a game, the game's position, and the seat that forfeited it."""
        raise NotImplementedError

    def _render(self, game: int = 0) -> Rendering:
        observer = self._render_seat or 0
        view, position, forfeiter = self._look(game, observer)
        if self._render_mode is None:
            warnings.warn("render() needs a render_mode, as render_mode='ansi'", stacklevel=3)
            return None
        everyone = self._render_seat is None
        hands = dict(enumerate(position["hands"])) if everyone else {observer: view.hand}
        if forfeiter is not None:
            view = replace(view, to_move=None)
        scene = Scene(view, observer, hands, self._render_names, self._config, forfeiter)
        return self._renderer.render(self._render_mode, scene, self.metadata["render_fps"])

    def _update_window(self) -> None:
        if self._render_mode == "human":
            self.render()

    def _object_to(self, action: object, offender: str, observation: Any, mask: Any) -> None:
        """Raise, or else warn that the match is forfeited. `offender` begins the message."""
        if self._on_illegal == "raise":
            cause = illegal_action_message(action, View.of(observation, mask), self.config)
            raise IllegalActionError(f"{offender}{cause}")
        if self._forfeits_told == _FORFEITS_TOLD:
            return
        # Few different texts, so that Python shows each once however many environments there are.
        number = as_scalar(action)
        if not is_integer(number):
            fault = f"of the type {type(number).__name__}"
        elif 0 <= number < NUM_ACTIONS:
            fault = "that the mask forbids"
        else:
            fault = f"outside 0 to {NUM_ACTIONS - 1}"
        last = self._forfeits_told + 1 == _FORFEITS_TOLD
        warnings.warn(
            f"{offender}an action {fault} is illegal. The match is forfeited. Choose an integer "
            "that the action_mask allows; on_illegal='raise' explains each mistake."
            + " This environment will not warn of it again."
            * last,
            stacklevel=4,
        )
        self._forfeits_told += 1
