"""Training's steps a second on a GPU, beside those on all cores of the same machine."""

import tempfile

import torch

from timing import machine
from zwijn_agents import TrainSettings, train
from zwijn_agents._storage.runs import read_metrics

GAMES, SECONDS = 16_384, 8


def steps_a_second(device: str) -> float:
    """Without the first update, which warms up."""
    with tempfile.TemporaryDirectory() as folder:
        run = TrainSettings(
            preset="strong",
            device=device,
            games=GAMES,
            minutes=SECONDS / 60,
            check_matches=0,
            out=folder,
        )
        first, *_, last = read_metrics(train(run))
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])


def main() -> None:
    print(f"{machine()}, {torch.cuda.get_device_name()}\n")
    cpu, gpu = steps_a_second("cpu"), steps_a_second("cuda")
    print(f"{cpu:,.0f} steps a second on the cores, and {gpu:,.0f} on the GPU: {gpu / cpu:.2f}")


if __name__ == "__main__":
    main()
