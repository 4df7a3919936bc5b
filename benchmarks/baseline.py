"""The baseline to beat: the defaults over five seeds, at tables of two and of four."""

import shlex
import subprocess
import sys

COMMANDS = (
    "train --players {players} --steps 2500000 --seeds 0-4 --out runs/baseline-{players}",
    "compare runs/baseline-{players} --names default --plot docs/pictures/baseline-{players}.png"
    " --overwrite",
)

if __name__ == "__main__":
    for players in (2, 4):
        for command in COMMANDS:
            words = shlex.split(command.format(players=players))
            subprocess.run([sys.executable, "-m", "zwijn_agents", *words], check=True)
