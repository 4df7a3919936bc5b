"""What watches a run: the progress bar, the checks against greedy and the metrics."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from zwijn_agents._evaluation.evaluate import deal_seeds, make_runners, run_table
from zwijn_agents._players.neural import NeuralAgent
from zwijn_agents._runs.metrics import MetricsLog
from zwijn_agents._runs.progress import Progress
from zwijn_agents._seeds import Purpose
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.networks._built_in import Policy

_FIRST_CHECK_SECONDS = 2.0


class Monitor:
    """Only rank 0 has one. It draws on no generator of the run's, so it changes no weight."""

    def __init__(
        self, folder: Path, settings: TrainSettings, progress: Progress, show: bool
    ) -> None:
        self._folder, self._settings, self._progress, self._show = folder, settings, progress, show
        self._log = MetricsLog(folder, progress.steps)
        self._next_check = progress.seconds + min(_FIRST_CHECK_SECONDS, settings.check_seconds)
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

    def record(self, measures: Mapping[str, float], policy: Policy, last: bool) -> None:
        """Note an update."""
        progress, settings = self._progress, self._settings
        row = {"steps": progress.steps, "seconds": progress.seconds, **measures}
        if settings.check_matches and (last or progress.seconds >= self._next_check):
            with progress.timing("checks"):
                row |= self._check(policy)
            self._next_check = progress.seconds + min(progress.seconds, settings.check_seconds)
        self._log.add(row)
        speed = progress.steps / progress.seconds
        status = f"{progress.steps / 1e6:.2f}M steps, {speed / 1e3:.0f}k/s{self._standing}"
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(100 * progress.share_done(settings) - self._bar.n)

    def _check(self, policy: Policy) -> dict[str, float]:
        config, seed = self._settings.tables[0], self._settings.seed
        deals = deal_seeds(seed, self._settings.check_matches, config, Purpose.PROGRESS_CHECKS)
        runners = make_runners([NeuralAgent(policy), "greedy"], seed, config)
        result = run_table(runners, config, deals, seed).agents[0]
        self._standing = f", wins {result.win_rate:.0%} against greedy"
        low, high = result.win_rate_ci
        return {"win_rate": result.win_rate, "win_rate_low": low, "win_rate_high": high}

    def draw_curve(self) -> None:
        self._log.draw_curve(self._settings.players[0])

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
