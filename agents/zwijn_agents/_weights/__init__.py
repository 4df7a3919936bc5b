"""The networks that ship with the package."""

from pathlib import Path

from zwijn_agents._files import PathLike, read_path

CHAMPION = Path(__file__).with_name("champion-v0.safetensors")
CHAMPION_NAMES = ("champion", "champion-v0")


def find_checkpoint(name: PathLike) -> Path:
    """The file of a shipped network's name; any other name is a path."""
    shipped = isinstance(name, str) and name.lower() in CHAMPION_NAMES
    return CHAMPION if shipped else read_path("the checkpoint", name)
