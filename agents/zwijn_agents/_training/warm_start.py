"""Starting a run from the networks of a checkpoint: the `init` setting."""

import warnings
from dataclasses import replace
from typing import Any

from zwijn_agents._storage.checkpoints import (
    BUILT_IN,
    MATCH_CRITIC,
    ROUND_CRITIC,
    Checkpoint,
    read_checkpoint,
)
from zwijn_agents._storage.files import PathLike
from zwijn_agents._weights import CHAMPION
from zwijn_agents.networks._loading import (
    defined_class,
    find_class,
)
from zwijn_agents.training._settings import BASELINES, TrainSettings
from zwijn_env import InputError


def resolve_init(settings: TrainSettings) -> PathLike:
    """`init`, where `champion` is the first champion if the settings do not fit the latest.

    Programs from the time of `champion-v0` name its network or its widths.
    """
    assert settings.init is not None
    if not (isinstance(settings.init, str) and settings.init.lower() == "champion"):
        return settings.init
    latest = read_checkpoint(CHAMPION)
    assert latest.critic_options
    widths = latest.options | {"critic_layers": latest.critic_options["layers"]}
    named = find_class(settings.policy)._architecture if settings.policy else latest.architecture
    fits = named == latest.architecture and all(
        getattr(settings, name) in (tuple(width), getattr(TrainSettings, name))
        for name, width in widths.items()
        if name.endswith("layers")
    )
    return settings.init if fits else "champion-v0"


def fit_settings(settings: TrainSettings, start: Checkpoint) -> TrainSettings:
    """The settings, with the checkpoint's network, options and widths where they name none."""
    named = find_class(settings.policy) if settings.policy else None
    try:
        is_same = not named or named._architecture == start.architecture
        policy = settings.policy or defined_class(start.architecture)._architecture
    except InputError as error:
        raise InputError(f"init {settings.init}: {error}") from None
    widths: dict[str, Any] = {}
    options = settings.policy_options
    if is_same and policy in BUILT_IN:
        widths |= {name: size for name, size in start.options.items() if name.endswith("layers")}
    elif is_same:
        options = start.options | dict(options or {})
    critic = settings.critic
    if not critic and start.critic_kind == MATCH_CRITIC and settings._aims_at_the_match:
        critic = MATCH_CRITIC
    if start.critic_options and start.critic_kind == (critic or ROUND_CRITIC):
        widths["critic_layers"] = start.critic_options["layers"]
    for name, width in widths.items():
        given, default = getattr(settings, name), getattr(TrainSettings, name)
        if given not in (tuple(width), default):
            raise InputError(f"init {settings.init} has {name} {width}; leave that setting out")
        if given != tuple(width) and given is not default:
            warnings.warn(
                f"init {settings.init} has {name} {width}, so the run does too", stacklevel=1
            )
    if settings.policy is None and policy in BASELINES:
        warnings.warn(
            f"init {settings.init} is a {policy}; add --policy {policy} to get its tuned defaults",
            stacklevel=1,
        )
    return replace(settings, policy=policy, policy_options=options, critic=critic, **widths)
