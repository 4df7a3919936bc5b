"""A training run's settings as a whole: checked against each other, and read and written."""

import copy
import functools
import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import Any, Self, TypeVar

from zwijn_agents._players.game import GAME_OPTIONS, spell_out_mini
from zwijn_agents._storage.checkpoints import (
    BUILT_IN,
    MATCH_CRITIC,
    MOVE_SCORER,
    PERCEPTRON,
    RECURRENT,
    SCORERS,
)
from zwijn_agents._storage.files import PathLike
from zwijn_agents._training import readers, settings_file
from zwijn_agents._training.game_settings import omit_standard_rules
from zwijn_agents._training.setting_fields import FIELDS, SettingFields, Unset
from zwijn_env import GameConfig, InputError
from zwijn_env._internal import check_keys

_Settings = TypeVar("_Settings")

DEFAULT_MINUTES = 2.0
DEFAULT_POLICY = MOVE_SCORER
SETTING_NAMES = tuple(FIELDS)
_STORED = tuple(name for name in SETTING_NAMES if name not in ("out", "mini"))

# The defaults that differ for the two networks that read the raw observation.
BASELINES = (PERCEPTRON, RECURRENT)
_TUNED_FOR_BASELINES = {"epochs": 3, "learning_rate": 8e-4, "entropy": 0.12}


def _reading_keywords(kind: type[_Settings]) -> type[_Settings]:
    """Advise on an unknown keyword, and spell `mini` out, while it shows which were given."""
    initialise = kind.__init__

    @functools.wraps(initialise)  # keeps the signature
    def checked(self: _Settings, **settings: Any) -> None:
        check_names(settings)
        initialise(self, **spell_out_mini(settings))

    kind.__init__ = checked  # type: ignore[method-assign, assignment]
    return kind


@_reading_keywords
@dataclass(frozen=True, kw_only=True)
class TrainSettings(SettingFields):
    """The settings of a run, checked when made. A field also takes the text of its flag.

    `mini=True` is no field: it fills in the mini game's options, where no others are given.
    """

    def __post_init__(self, mini: bool) -> None:
        for setting in fields(self):  # algo and policy come before what depends on them
            name, facts, value = setting.name, setting.metadata, getattr(self, setting.name)
            if self.policy in BASELINES and (value is None or isinstance(value, Unset)):
                value = _TUNED_FOR_BASELINES.get(name, value)
            if value is None and isinstance(facts["default"], dict):
                value = facts["default"][self.algo]
                if name == "final_entropy":  # the bonus rises only if that is asked for
                    value = min(value, self.entropy)
            # A default stays the same object, so that `init` can tell it from an equal value.
            if value is not setting.default or isinstance(value, Unset):
                value = facts["read"](name, value)
            object.__setattr__(self, name, value)
        if self.policy is None and self.init is None:
            object.__setattr__(self, "policy", DEFAULT_POLICY)
        for name, setting in FIELDS.items():
            is_given = getattr(self, name) not in (setting.default, DEFAULT_POLICY)
            if is_given and (reason := self._unused_because(name)):
                raise InputError(reason)
        if self.algo == "sb3" and len(self.players) > 1:
            raise InputError("algo sb3 trains at one table size; give players one number")
        if self.minutes is None and self.steps is None:
            object.__setattr__(self, "minutes", DEFAULT_MINUTES)
        object.__setattr__(self, "deck", self.tables[-1].to_dict()["deck"] or None)
        if self.shares is not None and len(self.shares) != len(self.players):
            raise InputError(
                f"shares must list one number for each of the {len(self.players)} table sizes, "
                f"not {len(self.shares)}"
            )
        if 0 in self.games_by_table:
            raise InputError(
                f"games must be at least one for each table size; with {self.games}, the table of "
                f"{self.players[self.games_by_table.index(0)]} gets none"
            )
        if self.opponent and self.pool_share:
            raise InputError("give opponent or pool_share, not both")
        if self.lookahead and (self.advantages != "paired" or self.opponent or self.pool_share):
            raise InputError("lookahead goes with advantages 'paired', and no opponent or pool")
        if self.sample and not self.opponent and self.check_against == TrainSettings.check_against:
            raise InputError(
                "sample goes with opponent or check_against; the learner always samples"
            )
        if self.points_weight and self.reward != "win":
            raise InputError("points_weight goes with reward 'win'")
        if self.critic == MATCH_CRITIC and not self._aims_at_the_match:
            raise InputError("critic 'match' goes with reward 'win', and no points_weight")

    @property
    def tables(self) -> list[GameConfig]:
        """The game's options at each table size."""
        options = {name: getattr(self, name) for name in (*GAME_OPTIONS, "reward")}
        return [GameConfig(num_players=size, **options) for size in self.players]

    @property
    def games_by_table(self) -> list[int]:
        """How the games are divided over the table sizes."""
        shares = self.shares or (1,) * len(self.players)
        edges = [self.games * part // sum(shares) for part in accumulate(shares, initial=0)]
        return [stop - start for start, stop in pairwise(edges)]

    @property
    def _network_options(self) -> dict[str, Any]:
        """The keywords of the policy's class."""
        if self.policy not in BUILT_IN:
            return copy.deepcopy(dict(self.policy_options or {}))
        return {name: list(getattr(self, name)) for name in BUILT_IN[self.policy]}

    @property
    def _aims_at_the_match(self) -> bool:
        return self.reward == "win" and not self.points_weight

    @property
    def _critic_options(self) -> dict[str, Any]:
        """The keywords of `make_critic`."""
        options = {"layers": list(self.critic_layers), "seats": max(self.players)}
        return options | ({"kind": MATCH_CRITIC} if self.critic == MATCH_CRITIC else {})

    def to_dict(self) -> dict[str, Any]:
        """All settings but `out`, as JSON data."""
        values = {name: getattr(self, name) for name in _STORED}
        data: dict[str, Any] = json.loads(json.dumps(values, default=_name))
        return data

    def _unused_because(self, name: str) -> str | None:
        """Why this run has no use for a setting, or None if it has."""
        only = FIELDS[name].metadata["only"]
        if only not in (None, self.algo):
            return f"{name} is a setting of algo {only}, not {self.algo}"
        if self.algo == "sb3" or self.policy is None:
            return None
        if name == "policy_options" and self.policy in BUILT_IN:
            sized_by = " and ".join(BUILT_IN[self.policy])
            return f"policy_options are for your own network; {self.policy} is sized by {sized_by}"
        takers = [policy for policy, names in BUILT_IN.items() if name in names]
        takers += SCORERS if name == "prune" else []
        if takers and self.policy not in takers:
            users = " or ".join(takers) + ", and of algo sb3" * (name == "layers")
            return f"{name} is a setting of policy {users}, not of {_name(self.policy)}"
        return None

    @classmethod
    def from_toml(cls, path: PathLike, **changes: Any) -> Self:
        """The settings in a file, with `changes`. A new budget replaces the file's."""
        check_names(changes)
        for name, value in changes.items():  # first, so that the file is not blamed for them
            if value is not None:
                FIELDS[name].metadata["read"](name, value)
        changes = spell_out_mini(changes)  # so that it wins over the file, as any flag does
        values = settings_file.read(path)
        try:
            check_names(values)
            algos = {
                str(given["algo"]).strip().lower() for given in (values, changes) if "algo" in given
            }
            if len(algos) > 1:
                raise InputError(f"its settings are for algo {values['algo']}")
            if changes.keys() & {"minutes", "steps"}:
                values |= {"minutes": None, "steps": None}
            settings = cls(**values | changes)
            # A run's file spells the default out, and a default must not make the bonus rise.
            is_default = settings.final_entropy == TrainSettings(algo=settings.algo).final_entropy
            if is_default and "entropy" in changes and "final_entropy" not in changes:
                return replace(
                    settings, final_entropy=min(settings.final_entropy, settings.entropy)
                )
            return settings
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def to_toml(self) -> str:
        """A file for `from_toml`. It leaves out `out`, so that it starts a run elsewhere."""
        names = [name for name in _STORED if not self._unused_because(name)]
        values = {name: getattr(self, name) for name in names if getattr(self, name) is not None}
        if "policy" in values:
            values["policy"] = _name(values["policy"])
        return settings_file.dumps(omit_standard_rules(values))


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if ours := readers.OTHER_LIBRARIES_NAMES.get(name):
            raise InputError(f"unknown setting {name!r}; did you mean {ours!r}?")
    check_keys("setting", names, SETTING_NAMES)


def _name(policy: str | type) -> str:
    return policy if isinstance(policy, str) else f"{policy.__module__}:{policy.__qualname__}"


def describe_setting(name: str) -> str:
    """What a setting does, with its default, for the command's help and for the docs."""
    facts = FIELDS[name].metadata
    default, notes = facts["default"], [f"{facts['only']} only"] if facts["only"] else []
    if isinstance(default, dict):
        notes.append(f"default: {default['ppo']}, under sb3 {default['sb3']}")
    elif default is not None and default is not False:
        notes.append(
            f"default: {','.join(map(str, default)) if isinstance(default, tuple) else default}"
        )
    if name in _TUNED_FOR_BASELINES:
        notes.append(f"for {' and '.join(BASELINES)}: {_TUNED_FOR_BASELINES[name]}")
    return str(facts["doc"]) + (f" ({'; '.join(notes)})" if notes else "")
