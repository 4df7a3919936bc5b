"""The checks of a run: short evaluations of its policy, which make its learning curve."""

import copy
import threading
from typing import NamedTuple

from zwijn_agents._common.seeds import Purpose, derive_seed
from zwijn_agents._evaluation.evaluate import deal_seeds, run_table
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.neural import network_agent
from zwijn_agents._players.runner import Player, Runner
from zwijn_agents._runs.progress import Progress
from zwijn_agents.networks import Policy
from zwijn_agents.networks._policy import TorchNetwork
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import BatchEnv, Step
from zwijn_env._internal import Array

_FIRST_CHECK_SECONDS = 2.0


class _Stopped(Exception):
    """A signal has come, and saving goes first."""


class _Until(NamedTuple):
    """A callback that breaks a check off."""

    stop: threading.Event

    def before(self, batch: BatchEnv, step: Step, seating: Array, actions: Array) -> None:
        if self.stop.is_set():
            raise _Stopped

    def after(self, step: Step) -> None:
        pass


class Checks:
    """They draw on no generator of the run's, so they change no weight."""

    def __init__(self, settings: TrainSettings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._config = settings.tables[0]
        self._opponents_seed = derive_seed(settings.seed, Purpose.AGENTS, 1)
        self._opponent = load_player(
            settings.check_against, self._opponents_seed, self._config, settings.sample
        )
        self._next_time = progress.seconds + min(_FIRST_CHECK_SECONDS, settings.check_seconds)

    def run_if_due(self, policy: Policy, stop: threading.Event) -> dict[str, float]:
        """The win rate with its interval, or nothing."""
        settings, progress = self._settings, self._progress
        is_due = (
            progress.has_just_passed(settings.check_steps)
            if settings.check_steps
            else progress.seconds >= self._next_time
        )
        if not (settings.check_matches and (is_due or progress.share_done(settings) >= 1)):
            return {}
        self._next_time = progress.seconds + min(progress.seconds, settings.check_seconds)
        self._opponent.reseed(self._opponents_seed)
        own = Player("the run's policy", network_agent(TorchNetwork(policy)), "the run's policy")
        runners, seed = [Runner(own), Runner(self._opponent)], settings.seed
        deals = deal_seeds(seed, settings.check_matches, self._config, Purpose.PROGRESS_CHECKS)
        weights = copy.deepcopy(policy.state_dict())  # a module may keep statistics as it plays
        try:
            with progress.timing("checks"):
                result = run_table(
                    runners, self._config, deals, seed, callbacks=[_Until(stop)]
                ).agents[0]
        except _Stopped:
            return {}
        finally:
            policy.load_state_dict(weights)
        low, high = result.win_rate_ci
        return {"win_rate": result.win_rate, "win_rate_low": low, "win_rate_high": high}
