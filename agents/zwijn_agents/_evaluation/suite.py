"""The benchmarks. Nothing in a released suite may change: add a later one instead."""

import warnings
from collections.abc import Callable

from zwijn_agents._console import ProgressBar
from zwijn_agents._evaluation.evaluate import Evaluation, deal_seeds, make_runners, play_table
from zwijn_agents._evaluation.scorecard import Scorecard, VariantsScorecard
from zwijn_agents._players.loading import AgentLike
from zwijn_agents._players.unprepared import UnpreparedWarning
from zwijn_agents._seeds import Purpose
from zwijn_env import GameConfig
from zwijn_env._internal import check_choice

LATEST_SUITE = "suite-v0"
_OPPONENTS = ("random", "greedy", "expert-v0", "champion-v0")
_TABLE_SIZES = (2, 4, 6)
_MATCHES = 3600  # whole deals at every table size

VARIANTS_SUITE = "variants-v0"
# Where a reading would seldom matter by itself, its hands or its deck make it come up.
VARIANTS = {
    "standard": GameConfig(2),
    "small-hands": GameConfig(2, hand_size=2, deck={"dung": 1}),
    "no-bonus": GameConfig(2, hand_size=12, three_dung_score=45),
    "low-pigs": GameConfig(2, deck={pig: 12 if pig <= 5 else 0 for pig in range(1, 11)}),
    "strict-boars": GameConfig(2, boar_pig="match"),
    "wild-luck": GameConfig(2, lucky_alone="any", deck={"lucky": 12}),
    "passing-farmers": GameConfig(2, farmer_passes=True, deck={"farmer": 12, "boar": 0}),
}
_VARIANTS_OPPONENTS = ("greedy", "expert-v0")
_VARIANTS_SEED = 0


def run_suite(
    agent: AgentLike, suite: str = LATEST_SUITE, *, progress: bool = False, sample: bool = False
) -> Scorecard:
    """Play an agent on the suite's fixed deals, against its fixed opponents.

    In "variants-v0", an agent that is given by name is loaded anew with each variant's options.
    """
    check_choice("suite", suite, (LATEST_SUITE, VARIANTS_SUITE))
    return (_run_standard if suite == LATEST_SUITE else _run_variants)(agent, progress, sample)


def _run_standard(agent: AgentLike, progress: bool, sample: bool) -> Scorecard:
    results = []
    with ProgressBar(LATEST_SUITE, len(_TABLE_SIZES) * len(_OPPONENTS) * _MATCHES, progress) as bar:
        for seats in _TABLE_SIZES:
            config = GameConfig(num_players=seats)
            deals = deal_seeds(seats, _MATCHES, config, Purpose.SUITE)
            own, *others = make_runners([agent, *_OPPONENTS], seats, config, sample)
            results += [play_table([own, other], config, deals, seats, bar.add) for other in others]
    return Scorecard(LATEST_SUITE, results[0].agents[0].name, tuple(results))


def _run_variants(agent: AgentLike, progress: bool, sample: bool) -> Scorecard:
    names = tuple(name for name in VARIANTS for _ in _VARIANTS_OPPONENTS)
    with ProgressBar(VARIANTS_SUITE, len(names) * _MATCHES, progress) as bar:
        results = [one for name in VARIANTS for one in play_variant(agent, name, sample, bar.add)]
    return VariantsScorecard(VARIANTS_SUITE, results[0].agents[0].name, tuple(results), names)


def play_variant(
    agent: AgentLike,
    name: str,
    sample: bool = False,
    on_progress: Callable[[float], object] = lambda _: None,
) -> list[Evaluation]:
    """One row of the variants suite: a result for each opponent."""
    config, seed = VARIANTS[name], _VARIANTS_SEED
    with warnings.catch_warnings():
        if name != "standard":  # rules that the agent never saw are what this suite is for
            warnings.simplefilter("ignore", UnpreparedWarning)
        own, *others = make_runners([agent, *_VARIANTS_OPPONENTS], seed, config, sample)
    deals = deal_seeds(seed, _MATCHES, config, Purpose.SUITE)
    return [play_table([own, other], config, deals, seed, on_progress) for other in others]
