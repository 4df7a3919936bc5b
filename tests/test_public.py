"""What a release offered stays. After adding something, run this file to add it to the list."""

import argparse
import dataclasses
import importlib
import inspect
from pathlib import Path

from zwijn_agents._cli.main import COMMANDS, add_arguments, main

LISTED = Path(__file__).parent / "data" / "public.txt"
MODULES = (
    *("zwijn_env", "zwijn_env.actions", "zwijn_env.layout", "zwijn_env.notation"),
    "zwijn_env.zwijn_v0",
    *("zwijn_agents", "zwijn_agents.features", "zwijn_agents.networks", "zwijn_agents.sb3"),
)
MADE_ELSEWHERE = ("Inputs", "Kind", "Snapshot")  # their constructors are not ours to promise


def handed_out():
    """The classes that users get from `gymnasium.make`, `make_vec` and `load_agent`."""
    import gymnasium

    from zwijn_agents import load_agent

    yield "Zwijn-v0", type(gymnasium.make("zwijn_agents:Zwijn-v0"))
    yield "Zwijn-v0[]", type(gymnasium.make_vec("zwijn_agents:Zwijn-v0"))
    for name in ("greedy", "champion"):
        yield f"<{name}>", type(load_agent(name))


def arguments(path, function):
    """Each argument's name, its default, and its place if it can be given by position."""
    given = [a for a in inspect.signature(function).parameters.values() if a.name != "self"]
    for place, argument in enumerate(given):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        yield f"{path}({argument.name})"
        if argument.default is not argument.empty:
            yield f"{path}({argument.name}={argument.default!r})"
        if argument.kind != argument.KEYWORD_ONLY:
            yield f"{path}({argument.name} at {place})"


def members(path, kind):
    """The fields, properties and methods that this project gives a class."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("zwijn_")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    for name in sorted(name for name in names if not name.startswith("_")):
        yield f"{path}.{name}"
        if inspect.isfunction(value := getattr(kind, name, None)) or inspect.ismethod(value):
            yield from arguments(f"{path}.{name}", value)


def offered():
    """Each public name, member, argument, flag and default."""
    named = [
        (f"{module.__name__}.{name}", getattr(module, name))
        for module in map(importlib.import_module, MODULES)
        for name in module.__all__
    ]
    for path, value in (*named, *handed_out()):
        yield path
        if inspect.isfunction(value):
            yield from arguments(path, value)
        elif inspect.isclass(value):
            yield from members(path, value)
            made_here = inspect.isfunction(value.__init__) or hasattr(value, "_fields")
            if made_here and not path.endswith((*MADE_ELSEWHERE, ">")):
                yield from arguments(path, value)
    for algo in ("ppo", "sb3"):
        settings = dataclasses.asdict(dict(named)["zwijn_agents.TrainSettings"](algo=algo))
        yield from (f"zwijn train --algo {algo}: {name}={v!r}" for name, v in settings.items())
    for name, command in COMMANDS.items():
        add_arguments(parser := argparse.ArgumentParser(add_help=False), command)
        for flag, action in parser._option_string_actions.items():
            yield f"zwijn {name} {flag}"
            if action.default is not None:
                yield f"zwijn {name} {flag}={action.default!r}"


def test_nothing_public_is_gone_or_unlisted():
    assert set(offered()) == set(LISTED.read_text().splitlines())


def test_a_tournament_has_four_players_unless_told_otherwise(capsys):
    assert main(["tournament", "random", "greedy", "--matches=8", "--json"]) == 0
    assert '"num_players": 4' in capsys.readouterr().out


if __name__ == "__main__":
    names = {*offered(), *LISTED.read_text().splitlines()}
    LISTED.write_text("".join(f"{name}\n" for name in sorted(names)))
