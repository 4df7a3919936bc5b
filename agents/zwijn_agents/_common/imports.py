"""Importing a module that the user names, or one that a light install lacks."""

import importlib.util
from types import ModuleType

from zwijn_agents._common.errors import users_code
from zwijn_env import InputError
from zwijn_env._internal import shown

NAMED_MODULES: list[str] = []  # those that the user had us import, for worker processes


def import_module(name: str, failure: str) -> ModuleType:
    """A missing module is a mistake, told after `failure`. Its own errors are left alone."""
    if name.endswith(".py") or not all(part.isidentifier() for part in name.split(".")):
        raise InputError(
            f"{failure}: {shown(name)} is not a module's name; write nets/mine.py as nets.mine"
        )
    try:
        with users_code(f"the module {name}"):
            module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # it is the module that lacks another
            raise
        raise InputError(
            f"{failure}: there is no module {name!r} in the current folder, or on PYTHONPATH"
        ) from None
    NAMED_MODULES.extend({name} - set(NAMED_MODULES))
    return module


def require(purpose: str, *modules: str) -> None:
    """Refuse, before any work, what the install without torch cannot do."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs {module}, which is not installed. Add the libraries for training "
                "with: pip install torch tensorboard sb3-contrib"
            )
