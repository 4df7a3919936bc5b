"""What watches a run: the progress bar, the checks and the metrics."""

import logging
import threading
from collections.abc import Mapping
from pathlib import Path

from zwijn_agents._common.progress import ProgressBar
from zwijn_agents._common.text import printable, quoted
from zwijn_agents._runs.checks import Checks
from zwijn_agents._runs.metrics import MetricsLog
from zwijn_agents._runs.progress import Progress
from zwijn_agents.networks import Policy
from zwijn_agents.training._settings import TrainSettings

_log = logging.getLogger(__name__)


class Monitor:
    """Only rank 0 has one."""

    def __init__(
        self, folder: Path, settings: TrainSettings, progress: Progress, checks: Checks, show: bool
    ) -> None:
        self._folder, self._settings, self._progress, self._show = folder, settings, progress, show
        self._log = MetricsLog(folder.absolute(), progress.steps)
        self._checks, self._opponent = checks, printable(str(settings.check_against))
        self._standing = ""
        self._bar = ProgressBar("training", 1, show, progress.share_done(settings))

    def record(
        self, metrics: Mapping[str, float], policy: Policy, stop: threading.Event
    ) -> dict[str, float]:
        """Log an update, with a check if one is due, and return its row."""
        progress, settings = self._progress, self._settings
        row = {"steps": progress.steps, "seconds": progress.seconds, **metrics}
        row |= self._checks.run_if_due(policy, stop)
        self._log.add(row)
        if "win_rate" in row:
            self._standing = f", wins {row['win_rate']:.0%} against {self._opponent}"
        speed = progress.steps / progress.seconds
        status = f"{progress.steps / 1e6:.2f}M steps, {speed / 1e3:.0f}k/s{self._standing}"
        self._bar.set(progress.share_done(settings), status)
        return row

    def draw_curve(self) -> None:
        self._log.draw_curve(self._settings.players[0], self._opponent)

    def close(self) -> None:
        self._bar.close()
        self._log.close()

    def say_how_it_ended(self) -> None:
        if not self._show:
            return
        self._bar.close()
        progress = self._progress
        _log.info(f"training {progress.share_done(self._settings):.0%}{self._standing}")
        _log.info(f"Time went to: {progress.time_shares()}.")
        done = f"{progress.steps:,} steps in {progress.seconds:.0f} s are saved in {self._folder}."
        if progress.share_done(self._settings) < 1:
            done += f" Go on with: zwijn train --resume {quoted(str(self._folder))}"
        else:
            done += " The run is finished."
        _log.info(done)
