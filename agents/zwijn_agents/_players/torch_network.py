"""Any `Policy`, for an agent to play."""

import torch

from zwijn_agents._players.forks import survive_fork
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks._policy import Policy, call_policy, device_of
from zwijn_env._internal import Array


class TorchNetwork:
    def __init__(self, policy: Policy) -> None:
        self.policy, self.memory_size = policy, policy.memory_size

    def logits(self, decisions: Decisions, memory: Array) -> tuple[Array, Array]:
        survive_fork()
        device = device_of(self.policy)
        with torch.no_grad(), torch.autocast(device.type, enabled=False):
            logits, new = call_policy(self.policy, decisions, torch.tensor(memory, device=device))
        return logits.detach().cpu().numpy(), new.detach().cpu().numpy()
