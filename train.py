"""`python train.py` is `zwijn train`."""

import sys

from zwijn_agents._cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
