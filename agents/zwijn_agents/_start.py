"""The command's first second. The package imports this before anything slow."""

import gc
import os
import signal
import sys

INTERRUPTED = 130

_program = os.path.basename(sys.argv[0]) if sys.argv else ""
_IS_COMMAND = _program in ("zwijn", "zwijn.exe") or (
    _program == "-m" and "zwijn_agents" in sys.orig_argv
)

if _IS_COMMAND:
    gc.disable()  # what the libraries make as they are imported is never garbage
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # There is nothing to save yet. `main` sets a handler of its own.
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))


def imports_are_done() -> None:
    """Spare all later collections, those at exit too, from looking through the libraries."""
    if _IS_COMMAND:
        gc.freeze()
        gc.enable()
