"""Python programs in processes of their own, forked from one that has imported torch already."""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
from pathlib import Path

ZWIJN = "import sys; from zwijn_agents._cli.main import main; sys.exit(main())"

_PRELOADED = ["torch._dynamo", "zwijn_agents._cli.train", "zwijn_agents.training._run"]


def _run(code, arguments, folder, environment, output):
    os.setsid()  # as a shell's job, so that a signal can go to all of its processes
    os.chdir(folder)
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv, sys.path[0] = ["program", *map(str, arguments)], str(folder)
    exec(code, {"__name__": "__main__"})


class Program:
    """It starts at once, and is killed at the end of a `with` block."""

    def __init__(self, code, *arguments, cwd, **environment):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(_PRELOADED)
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115
        given = code, arguments, Path(cwd).absolute(), environment, self._output.name
        self.process = context.Process(target=_run, args=given)
        self.process.start()

    def wait_for_rows(self, run, rows=1):
        """Until the run's metrics have that many."""
        file = run / "metrics.csv"
        while self.process.is_alive() and not (
            file.exists() and file.read_text().count("\n") > rows
        ):
            time.sleep(0.02)

    def finish(self):
        """Its exit status, and all that it printed."""
        with self:
            self.process.join(600)
        return self.process.exitcode, Path(self._output.name).read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
