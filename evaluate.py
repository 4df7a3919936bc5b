"""`python evaluate.py` is `zwijn evaluate`."""

import sys

if __name__ == "__main__":
    sys.argv[0] = "zwijn"  # so that Ctrl-C during the import ends it as it ends the command
    from zwijn_agents._cli.main import main

    sys.exit(main(["evaluate", *sys.argv[1:]]))
