"""The networks that ship with the package."""

from pathlib import Path

from zwijn_agents._storage.files import PathLike, read_path

LATEST_CHAMPION = "champion-v2"
CHAMPIONS = {
    name: Path(__file__).with_name(f"{name}.safetensors")
    for name in ("champion-v0", "champion-v1", LATEST_CHAMPION)
}
CHAMPION = CHAMPIONS["champion"] = CHAMPIONS[LATEST_CHAMPION]


def find_checkpoint(name: PathLike) -> Path:
    """The file of a shipped network's name; any other name is a path."""
    shipped = CHAMPIONS.get(name.lower()) if isinstance(name, str) else None
    return shipped or read_path("the checkpoint", name)
