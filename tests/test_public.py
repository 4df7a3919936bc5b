"""What a release offered stays. After adding something, run this file to add it to the list."""

import argparse
import importlib
import inspect
from pathlib import Path

from zwijn_agents._cli.main import _COMMANDS

LISTED = Path(__file__).parent / "data" / "public.txt"
MODULES = (
    *("zwijn_env", "zwijn_env.actions", "zwijn_env.layout", "zwijn_env.zwijn_v0"),
    *("zwijn_agents", "zwijn_agents.sb3"),
)
MADE_ELSEWHERE = ("Kind", "Snapshot")  # their constructors are not ours to promise


def offered():
    """Each public name, each argument of a public function or class, and each flag."""
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield (path := f"{module.__name__}.{name}")
            value = getattr(module, name)
            if name in MADE_ELSEWHERE:
                continue
            if inspect.isfunction(value) or (
                inspect.isclass(value) and inspect.isfunction(value.__init__)
            ):
                arguments = inspect.signature(value).parameters.values()
                named = [a for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
                yield from (f"{path}({argument.name})" for argument in named)
    for name, command in _COMMANDS.items():
        command.add_arguments(parser := argparse.ArgumentParser(add_help=False))
        yield from (f"zwijn {name} {flag}" for flag in parser._option_string_actions)


def test_nothing_public_is_gone_or_unlisted():
    assert set(offered()) == set(LISTED.read_text().splitlines())


if __name__ == "__main__":
    names = {*offered(), *LISTED.read_text().splitlines()}
    LISTED.write_text("".join(f"{name}\n" for name in sorted(names)))
