"""What watches a run: the progress bar, the checks and the metrics."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from zwijn_agents._runs.checks import Checks
from zwijn_agents._runs.metrics import MetricsLog
from zwijn_agents._runs.progress import Progress
from zwijn_agents._text import printable
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.networks import Policy


class Monitor:
    """Only rank 0 has one."""

    def __init__(
        self, folder: Path, settings: TrainSettings, progress: Progress, checks: Checks, show: bool
    ) -> None:
        self._folder, self._settings, self._progress, self._show = folder, settings, progress, show
        self._log = MetricsLog(folder, progress.steps)
        self._checks, self._opponent = checks, printable(str(settings.check_against))
        self._standing = ""
        self._bar = tqdm(
            total=100,
            initial=100 * progress.share_done(settings),
            smoothing=0,
            disable=not show,
            mininterval=0.5 if sys.stderr.isatty() else 10,
            miniters=0,
            bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
        )

    def record(self, metrics: Mapping[str, float], policy: Policy) -> dict[str, float]:
        """Log an update, with a check if one is due, and return its row."""
        progress, settings = self._progress, self._settings
        row = {"steps": progress.steps, "seconds": progress.seconds, **metrics}
        row |= self._checks.run_if_due(policy)
        self._log.add(row)
        if "win_rate" in row:
            self._standing = f", wins {row['win_rate']:.0%} against {self._opponent}"
        speed = progress.steps / progress.seconds
        status = f"{progress.steps / 1e6:.2f}M steps, {speed / 1e3:.0f}k/s{self._standing}"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(100 * progress.share_done(settings) - self._bar.n)
        return row

    def draw_curve(self) -> None:
        self._log.draw_curve(self._settings.players[0], self._opponent)

    def close(self) -> None:
        self._bar.close()

    def say_how_it_ended(self) -> None:
        if not self._show:
            return
        self._bar.close()
        progress = self._progress
        print(f"Time went to: {progress.time_shares()}.", file=sys.stderr)
        done = f"{progress.steps:,} steps in {progress.seconds:.0f} s are saved in {self._folder}."
        if progress.share_done(self._settings) < 1:
            done += f" Go on with: zwijn train --resume {shlex.quote(str(self._folder))}"
        else:
            done += " The run is finished."
        print(done, file=sys.stderr)
