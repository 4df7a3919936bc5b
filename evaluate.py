"""`python evaluate.py` is `zwijn evaluate`."""

import sys

from zwijn_agents._cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
