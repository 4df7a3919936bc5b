"""OpenSpiel's game: its parameters, a state for each kind of chance, and the observer."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pyspiel

from zwijn_env import layout
from zwijn_env._batch import BatchEnv
from zwijn_env._cards import CARDS, NUM_VALUES
from zwijn_env._checks import IllegalActionError, InputError, check_choice, check_integer, shown
from zwijn_env._config import (
    HOUSE_RULES,
    MAX_PLAYERS,
    MIN_PLAYERS,
    MINI_GAME,
    GameConfig,
    make_config,
)
from zwijn_env._core.games import following_seeds, fresh_seed
from zwijn_env._core.moves import NUM_ACTIONS, to_words
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS
from zwijn_env._position import write_position
from zwijn_env._view import View
from zwijn_env.notation._describe import table_text
from zwijn_env.notation._writing import illegal_action_message
from zwijn_env.openspiel._tree import (
    CHANCE,
    FIRST_STARTER,
    TERMINAL,
    Node,
    Recall,
    as_games,
    format_events,
    has_tensor,
)

NAME, MINI_NAME, TREE_NAME = "zwijntjeskermis", "zwijntjeskermis_mini", "zwijntjeskermis_tree"
_LONG_NAMES = {
    NAME: "Zwijntjeskermis",
    MINI_NAME: "Zwijntjeskermis, the mini game",
    TREE_NAME: "Zwijntjeskermis, as a GameTree",
}
_MINI_PARAMETERS = {"players": MINI_GAME.num_players}

_UNSEEDED = -1
_MAX_SEED = 2**31 - 1  # a parameter is a C++ int
_STANDARD_DECK = "standard"
# OpenSpiel fills in every default, so these stand for a parameter that was not given.
_ANY_PLAYERS, _ANY_CHANCE = 0, "default"
_DEAL = 0  # under sampled chance, the one outcome of the one chance node


class Parameters(NamedTuple):
    config: GameConfig
    seed: int = _UNSEEDED
    is_explicit: bool = True


def read_parameters(parameters: Mapping[str, Any]) -> Parameters:
    options = dict(parameters)
    seed = check_integer("seed", options.pop("seed", _UNSEEDED), _UNSEEDED, _MAX_SEED)
    if (chance := options.pop("chance", _ANY_CHANCE)) == _ANY_CHANCE:
        chance = "explicit" if seed == _UNSEEDED else "sampled"
    check_choice("chance", chance, ("sampled", "explicit"))
    if chance == "explicit" and seed != _UNSEEDED:
        warnings.warn(
            "under explicit chance the caller samples, so seed does nothing", stacklevel=3
        )
    if players := options.pop("players", _ANY_PLAYERS):
        if options.get("num_players", players) not in (players, GameConfig.num_players):
            raise InputError("players is another name for num_players; give one of them")
        options["num_players"] = players
    options["deck"] = _read_deck(options.get("deck", _STANDARD_DECK))
    return Parameters(make_config(None, options), seed, chance == "explicit")


def write_parameters(parameters: Parameters) -> dict[str, Any]:
    """The deck is written without "," and "=", so that `load_game(str(game))` can read it."""
    options = parameters.config.to_dict()
    deck = ";".join(f"{card}:{count}" for card, count in options["deck"].items())
    chance = "explicit" if parameters.is_explicit else "sampled"
    return options | {"deck": deck or _STANDARD_DECK, "seed": parameters.seed, "chance": chance}


def _defaults() -> dict[str, Any]:
    house_rules = {name: getattr(GameConfig, name) for name in HOUSE_RULES}
    others = {"chance": _ANY_CHANCE, "players": _ANY_PLAYERS}
    return write_parameters(Parameters(GameConfig())) | house_rules | others


def _read_deck(text: object) -> dict[str, int]:
    if text in (_STANDARD_DECK, ""):
        return {}
    entries = [re.fullmatch(r"\s*(\w+)\s*[:=]\s*(\d+)\s*", e) for e in re.split("[;,]", str(text))]
    counts = {entry[1]: int(entry[2]) for entry in entries if entry}
    if len(counts) < len(entries):
        raise InputError(f"deck must name each card once, as 'boar:0;10:6', not {shown(text)}")
    return counts


def game_type(parameters: Parameters, name: str = NAME) -> Any:
    kinds, (config, _, is_explicit) = pyspiel.GameType, parameters
    modes, is_win = kinds.ChanceMode, config.reward == "win"
    return kinds(
        short_name=name,
        long_name=_LONG_NAMES[name],
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=modes.EXPLICIT_STOCHASTIC if is_explicit else modes.SAMPLED_STOCHASTIC,
        information=kinds.Information.IMPERFECT_INFORMATION,
        utility=kinds.Utility.ZERO_SUM,
        reward_model=kinds.RewardModel.TERMINAL if is_win else kinds.RewardModel.REWARDS,
        max_num_players=MAX_PLAYERS if name == NAME else config.num_players,
        min_num_players=MIN_PLAYERS,
        provides_information_state_string=True,  # search needs it as a key
        provides_information_state_tensor=is_explicit and has_tensor(config),
        provides_observation_string=True,
        provides_observation_tensor=True,
        parameter_specification=_MINI_PARAMETERS if name == MINI_NAME else _defaults(),
        default_loadable=name != TREE_NAME,
    )


def _game_info(parameters: Parameters) -> Any:
    config = parameters.config
    best = -config.forfeit_reward(rounds_scored=0)  # which no play can exceed
    moves_a_turn = 2 if config.grunt == "manual" else 1
    return pyspiel.GameInfo(
        num_distinct_actions=NUM_ACTIONS,
        max_chance_outcomes=FIRST_STARTER + config.num_players if parameters.is_explicit else 1,
        num_players=config.num_players,
        min_utility=-1 / (config.num_players - 1) if config.reward == "win" else -best,
        max_utility=best,
        utility_sum=0.0,
        max_game_length=config.rounds * config.max_turns * moves_a_turn,
    )


_SLICES = {n: part for n, part in layout.SLICES.items() if part.stop <= layout.OBSERVATION_SIZE}
# What turns a whole observation into the whole numbers that it stands for.
_FACTORS = np.concatenate([layout.read(np.ones(layout.OBSERVATION_SIZE), n) for n in _SLICES])


def _is_offered(kind: Any) -> bool:
    """Whether an `IIGObservationType` asks for the public table with one's own hand."""
    return bool(kind.public_info and kind.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER)


class Observer:
    """The string holds the seat's number and all of the tensor, and nothing else.

    Under sampled chance it also serves as the information state, without perfect recall.
    """

    def __init__(self) -> None:
        self.tensor = np.zeros(layout.OBSERVATION_SIZE, np.float32)
        self.dict = {name: self.tensor[part] for name, part in _SLICES.items()}

    def set_from(self, state: Any, player: int) -> None:
        self.tensor[:] = state.observe(player)["observation"]

    def string_from(self, state: Any, player: int) -> str:
        numbers = np.rint(state.observe(player)["observation"] * _FACTORS).astype(int).tolist()
        lines = [
            f"{name}: {' '.join(map(str, numbers[part]))}"
            for name, part in _SLICES.items()
            if any(numbers[part])
        ]
        return "\n".join([f"player_{player}", *lines])


class ZwijnGame(pyspiel.Game):  # type: ignore[misc]
    """The parameters are the game options, with `deck` as text, "boar:0;10:6", `chance` and `seed`.

    Chance is explicit, unless a `seed` or `chance="sampled"` is given. Then each deal starts
    another match: with a seed, those that PettingZoo's environment plays after `reset(seed=seed)`.
    """

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        parameters = read_parameters(params or {})
        self._set_up(parameters, game_type(parameters), write_parameters(parameters))

    @staticmethod
    def of(config: GameConfig, chance: str = "explicit") -> "ZwijnGame":
        """The game with these options."""
        return ZwijnGame(write_parameters(Parameters(config)) | {"chance": chance})

    def _set_up(self, parameters: Parameters, kind: Any, written: dict[str, Any]) -> None:
        super().__init__(kind, _game_info(parameters), written)
        self.config, seed, is_explicit = parameters
        self._root = Node(self.config) if is_explicit else None
        self._next_seed = None if seed == _UNSEEDED else np.array([seed], np.uint64)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_parameters(),), self.__dict__

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def new_initial_state(self) -> Any:
        return ExplicitState(self) if self._root else ZwijnState(self)

    def make_py_observer(
        self, iig_obs_type: Any = None, params: Mapping[str, Any] | None = None
    ) -> Observer | Recall | None:
        if isinstance(iig_obs_type, Mapping):  # OpenSpiel may pass the parameters alone
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise InputError(f"an observer takes no parameters, not {dict(params)}")
        if iig_obs_type is not None and not _is_offered(iig_obs_type):
            if self._root:
                return None  # OpenSpiel's word for it: a playthrough asks for every kind
            raise InputError("the only observation is of the public table with one's own hand")
        recalls = self._root and iig_obs_type is not None and iig_obs_type.perfect_recall
        return Recall(self.config) if recalls else Observer()

    def max_chance_nodes_in_history(self) -> int:
        config, drawn_in_a_turn = self.config, NUM_VALUES + FORGOTTEN_GRUNT_CARDS
        in_a_round = config.num_players * config.hand_size + 1 + config.max_turns * drawn_in_a_turn
        return 1 + config.rounds * in_a_round if self._root else 1

    def _take_seed(self) -> int:
        if self._next_seed is None:
            return fresh_seed()
        seed, self._next_seed = int(self._next_seed[0]), following_seeds(self._next_seed)
        return seed


class MiniGame(ZwijnGame):
    """`MINI_GAME` under explicit chance. Its one parameter, `players`, must be 2."""

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        if params and params != _MINI_PARAMETERS:
            raise InputError(f"the mini game takes {_MINI_PARAMETERS} alone, not {shown(params)}")
        parameters = Parameters(MINI_GAME)
        self._set_up(parameters, game_type(parameters, MINI_NAME), _MINI_PARAMETERS)


class _State(pyspiel.State):  # type: ignore[misc]
    # OpenSpiel's own way to copy and pickle a state refuses a game with sampled chance.
    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _read_state, (self.get_game(), self.serialize())


def _read_state(game: Any, text: str) -> Any:
    return game.deserialize_state(text)


class _Match:
    """What a state holds once the cards are dealt. OpenSpiel clones a state by deep copy."""

    def __init__(self, config: GameConfig, seed: int) -> None:
        self.batch = BatchEnv(1, seed, copy=False, autoreset=False, config=config)
        self.now = self.batch.reset()
        self.rewards = self.returns = np.zeros(config.num_players)  # replaced, never changed

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Match":
        twin = _Match(self.batch.config, 0)
        twin.now = twin.batch.restore(self.batch.save())
        twin.rewards, twin.returns = self.rewards, self.returns
        return twin

    def play(self, action: int) -> None:
        self.now = self.batch.step(np.array([action]))
        self.rewards = self.now.rewards[0].copy()
        self.returns = self.returns + self.rewards


class ZwijnState(_State):
    """A match under sampled chance. Its one chance node has one outcome, which samples it all.

    A clone made after that shares the cards to come; `resample_from_infostate` replaces them.
    """

    def __init__(self, game: ZwijnGame) -> None:
        super().__init__(game)
        # OpenSpiel makes a new state for every clone, so this must not use up a seed.
        self._match: _Match | None = None

    def current_player(self) -> int:
        if self._match is None:
            return int(pyspiel.PlayerId.CHANCE)
        return int(pyspiel.PlayerId.TERMINAL if self.is_terminal() else self._match.now.player[0])

    def is_terminal(self) -> bool:
        return self._match is not None and bool(self._match.now.done[0])

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [(_DEAL, 1.0)] if self._match is None else []

    def rewards(self) -> list[float]:
        return [0.0] * self.num_players() if self._match is None else self._match.rewards.tolist()

    def returns(self) -> list[float]:
        return [0.0] * self.num_players() if self._match is None else self._match.returns.tolist()

    def resample_from_infostate(self, player: int, sampler: Callable[[], float]) -> "ZwijnState":
        """A clone with new chance to come, and the cards that `player` cannot see dealt anew."""
        twin: ZwijnState = self.clone()
        if twin._match is not None and not twin.is_terminal():
            twin._match.now = twin._match.batch.redeal(player, [int(sampler() * 2**53)])
        return twin

    def observe(self, player: int) -> dict[str, Any]:
        """PettingZoo's dict for that seat, which any agent takes. All zero before the deal."""
        player = check_integer("player", player, 0, self.num_players() - 1)
        vector, mask = np.zeros(layout.OBSERVATION_SIZE, np.float32), np.zeros(NUM_ACTIONS, np.int8)
        if self._match is not None:
            vector = self._match.batch.observe(player)[0]
            if player == self.current_player():
                mask[:] = self._match.now.action_mask[0]
        return {"observation": vector, "action_mask": mask}

    def get_position(self) -> dict[str, Any]:
        """The match as plain JSON data, with every hand."""
        if self._match is None:
            raise RuntimeError(f"the cards are not dealt yet: apply_action({_DEAL}) deals them")
        return self._match.batch.get_position(0)

    def _legal_actions(self, player: int) -> list[int]:
        assert self._match is not None
        return np.flatnonzero(self._match.now.action_mask[0]).tolist()

    def _apply_action(self, action: int) -> None:
        if self.is_terminal():
            raise IllegalActionError(f"action {action} is illegal: the match is over")
        if self._match is not None:
            self._match.play(action)
        elif action == _DEAL:
            game = self.get_game()
            self._match = _Match(game.config, game._take_seed())
        else:
            raise IllegalActionError(f"the first action is {_DEAL}, the deal, not {shown(action)}")

    def _action_to_string(self, player: int, action: int) -> str:
        return "deal" if player == pyspiel.PlayerId.CHANCE else to_words(action)

    def __str__(self) -> str:
        """The table with every hand open."""
        if self._match is None:
            return "The cards are not dealt yet."
        hands = dict(enumerate(self.get_position()["hands"]))
        names = [f"player_{seat}" for seat in hands]
        return table_text(View.of(self.observe(0)), 0, hands, names, self._match.batch.config)


class ExplicitState(_State):
    """A match whose history is all there is to it: a clone holds no card that is yet to come."""

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self._node: Node = game._root

    def current_player(self) -> int:
        return self._node.player

    def is_terminal(self) -> bool:
        return self._node.player == TERMINAL

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self._node.outcomes())

    def rewards(self) -> list[float]:
        """Those of the latest move, with the cards that it drew."""
        return list(self._node.rewards)

    def returns(self) -> list[float]:
        return list(self._node.returns)

    def resample_from_infostate(self, player: int, sampler: Any) -> NoReturn:
        raise InputError('to resample, as ISMCTS does, load the game with {"chance": "sampled"}')

    def observe(self, player: int) -> dict[str, Any]:
        """PettingZoo's dict. It is all zero in a deal, and shows a draw once that is complete."""
        return self._node.observe(check_integer("player", player, 0, self.num_players() - 1))

    def get_position(self) -> dict[str, Any]:
        """The match as plain JSON data, with every hand. It leaves the cards to come open."""
        if self._node.table is None or self._node.player == CHANCE:
            raise InputError("there is no position while chance is naming cards")
        position = write_position(as_games(self._node.table)[0], self._node.config)
        del position["draw"], position["generator"]
        return position

    def _legal_actions(self, player: int) -> list[int]:
        return list(self._node.legal)

    def _apply_action(self, action: int) -> None:
        node = self._node
        if action not in node.legal and action not in dict(node.outcomes()):
            raise IllegalActionError(self._why_not(action))
        self._node = node.child(action)

    def _why_not(self, action: int) -> str:
        node = self._node
        if node.player == TERMINAL:
            return f"action {action} is illegal: the match is over"
        if node.player == CHANCE:
            return f"chance's outcomes here are {list(dict(node.outcomes()))}, not {shown(action)}"
        return illegal_action_message(action, View.of(self.observe(node.player)), node.config)

    def _action_to_string(self, player: int, action: int) -> str:
        if player != CHANCE:
            return to_words(action)
        if action < FIRST_STARTER:
            return f"card {CARDS[action]}"
        return f"player_{action - FIRST_STARTER} starts"

    def __str__(self) -> str:
        """The whole history, with every card."""
        return format_events(self._node.events, None)
