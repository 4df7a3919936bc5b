"""The baseline to beat: the default trainer over five seeds, at tables of two and of four."""

import shlex
import subprocess
import sys

COMMANDS = (
    "train --players {0} --steps 2500000 --seeds 0-4 --out runs/baseline-{0}",
    "compare runs/baseline-{0} --names 'the default trainer' --plot docs/baseline-{0}.png",
)

if __name__ == "__main__":
    for players in (2, 4):
        for command in COMMANDS:
            words = shlex.split(command.format(players))
            subprocess.run([sys.executable, "-m", "zwijn_agents", *words], check=True)
