"""Ctrl-C while the command is still importing. The package imports this before anything slow."""

import os
import signal
import sys

INTERRUPTED = 130

_program = os.path.basename(sys.argv[0]) if sys.argv else ""
if (
    _program in ("zwijn", "zwijn.exe") or (_program == "-m" and "zwijn_agents" in sys.orig_argv)
) and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    # There is nothing to save yet. `main` sets a handler of its own.
    signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
