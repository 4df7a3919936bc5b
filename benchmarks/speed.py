"""The engine beside its peers, in one run. `make benchmark` installs them, and runs this."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version

import pettingzoo

import ours
import peers
from timing import machine, measure, ratios, spread
from zwijn_env import zwijn_v0

AEC = "ours: the PettingZoo loop on `env()`"
ONE = "ours: `BatchEnv.step`, 1,024 games, one thread"
ONE_CHOOSING = f"{ONE}, with choosing"
TWO = "ours: `BatchEnv.step`, 8,192 games, two threads"
TWO_CHOOSING = f"{TWO}, with choosing"
TENFOLD = "ours: `BatchEnv.step`, 10,240 games, one thread"
SPIEL = "OpenSpiel `crazy_eights`"
RLCARD = "RLCard UNO"
HOLDEM = "PettingZoo `texas_holdem_v4`"
LEDUC = "Pgx `leduc_holdem`, 1,024 games"
MAHJONG = "Pgx `sparrow_mahjong`, 1,024 games"

_ONE_AT_A_TIME = "yes: one game at a time, from Python"
_COMPARISONS = (
    (AEC, RLCARD, _ONE_AT_A_TIME),
    (AEC, HOLDEM, _ONE_AT_A_TIME),
    (AEC, SPIEL, _ONE_AT_A_TIME),
    (ONE_CHOOSING, LEDUC, "yes: equal batches, with choosing; Pgx may use every core"),
    (ONE_CHOOSING, MAHJONG, "yes: equal batches, with choosing; Pgx may use every core"),
    (ONE, SPIEL, "no: a batch without choosing, against one game with"),
    (TWO, SPIEL, "no: a batch without choosing, against one game with"),
    (TWO, LEDUC, "no: a larger batch, without choosing"),
)
_FIRST_STEP = "import zwijn_env; g = zwijn_env.BatchEnv(1); g.reset(); g.step([0])"


def start_up_seconds() -> list[float]:
    """From a new process to its first step: with an empty compile cache, and then again."""
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(2):
            started = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", _FIRST_STEP], env=environment, check=True)
            seconds.append(time.perf_counter() - started)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each contender in a repeat")
    arguments = parser.parse_args()

    bursts = {
        AEC: ours.pettingzoo_loop(zwijn_v0.env()),
        SPIEL: peers.open_spiel(),
        RLCARD: peers.rlcard_uno(),
        HOLDEM: ours.pettingzoo_loop(pettingzoo.make("aec", "classic/texas_holdem_v4")),
        ONE: ours.batch(1024, threads=1, with_choosing=False),
        ONE_CHOOSING: ours.batch(1024, threads=1, with_choosing=True),
        TENFOLD: ours.batch(10_240, threads=1, with_choosing=False),
        TWO: ours.batch(8192, threads=2, with_choosing=False),
        TWO_CHOOSING: ours.batch(8192, threads=2, with_choosing=True),
        LEDUC: peers.pgx_batch("leduc_holdem", 1024),
        MAHJONG: peers.pgx_batch("sparrow_mahjong", 1024),
        "the limit: filling our outputs, 1,024 games": ours.fill_outputs(1024),
    }
    speeds = measure(bursts, arguments.repeats, arguments.seconds)

    libraries = ("numba", "open-spiel", "rlcard", "pettingzoo", "pgx", "jax")
    print(f"{machine()}; {', '.join(f'{name} {version(name)}' for name in libraries)}\n")
    print("| path | steps a second | range |\n|---|---|---|")
    for name, values in speeds.items():
        print(f"| {name} | {spread(values)} |")
    print("\n| path | against | ratio | range | like with like? |\n|---|---|---|---|---|")
    for name, peer, fair in _COMPARISONS:
        print(f"| {name} | {peer} | {spread(ratios(speeds[name], speeds[peer]), 1)} | {fair} |")
    tenfold = [10 * ratio for ratio in ratios(speeds[ONE], speeds[TENFOLD])]
    cold, warm = start_up_seconds()
    print("\n| cost | measured | range |\n|---|---|---|")
    print(f"| the time of 10,240 games over that of 1,024 | {spread(tenfold, 1)} |")
    print(f"| bytes a game, outputs included | {ours.bytes_per_game():,.0f} | |")
    print(f"| seconds to a new process's first step, compiling | {cold:.1f} | |")
    print(f"| the same, from the cache | {warm:.2f} | |")


if __name__ == "__main__":
    main()
