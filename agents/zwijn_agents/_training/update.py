"""PPO's gradient steps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from zwijn_agents._runs.distributed import Team
from zwijn_agents._training.algorithm import annealed
from zwijn_agents._training.learner import Learner
from zwijn_agents._training.rollout import Minibatch
from zwijn_agents._training.settings import TrainSettings

_MEASURES = ("policy_loss", "value_loss", "entropy", "kl")


def improve(
    learner: Learner,
    minibatches: Sequence[Minibatch],
    generator: np.random.Generator,
    settings: TrainSettings,
    share_done: float,
    team: Team,
) -> dict[str, float]:
    """Learn from a rollout, and return the mean of each measure."""
    learning_rate, entropy_bonus = annealed(settings, share_done)
    for group in learner.optimiser.param_groups:
        group["lr"] = learning_rate
    weights = torch.tensor([1.0, 1.0, -entropy_bonus, settings.kl_penalty], device=learner.device)

    history = []
    for _ in range(settings.epochs):
        for index in generator.permutation(len(minibatches)).tolist():
            measures = _measure(learner, minibatches[index], settings.clip)
            learner.optimiser.zero_grad()
            (measures @ weights).backward()
            team.average([weight.grad for weight in learner.trained if weight.grad is not None])
            torch.nn.utils.clip_grad_norm_(learner.trained, settings.max_grad_norm)
            learner.optimiser.step()
            history.append(measures.detach())
    if settings.optimiser == "soap":  # its bases amplify the rounding of unlike processors
        team.average([weight.detach() for weight in learner.trained])
    means = torch.stack(history).mean(dim=0)
    team.average([means])
    return dict(zip(_MEASURES, means.tolist(), strict=True))


def _measure(learner: Learner, batch: Minibatch, clip: float) -> Tensor:
    """The `_MEASURES`, each summed and then divided by the number of decisions."""
    log_probs = learner.log_probs(batch.inputs)
    change = log_probs - batch.log_probs
    ratios = change.index_select(0, batch.tried).exp()
    clipped = ratios.clamp(1 - clip, 1 + clip)
    policy_loss = -torch.minimum(ratios * batch.advantages, clipped * batch.advantages).sum()
    value_loss = (learner.values(batch.states) - batch.returns).square().sum()
    entropy = -(log_probs.exp() @ log_probs)
    kl = -(batch.log_probs.exp() @ change)
    return torch.stack([policy_loss, value_loss, entropy, kl]) / max(
        len(batch.inputs.situations), 1
    )
