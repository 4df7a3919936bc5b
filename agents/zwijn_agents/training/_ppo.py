"""Self-play PPO, from top to bottom: collect, rewards, advantages, loss, optimiser step.

It differs from the single-agent form in three ways:
- One policy moves for every seat, so the critic gives a value for each seat.
- An episode is a round, or for the match critic a match. Nothing is discounted.
- Only legal moves get a logit, so `move_log_probs` is one flat list of all rows' legal moves, and
  a chosen move is an index into that list.
"""

import re
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents._common.errors import users_code
from zwijn_agents._storage.runs import RUN_COLUMNS
from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks import Critic, CriticInputs, Policy
from zwijn_agents.networks._base import Named, call_critic, call_policy, device_of, format_shape
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_agents.training._algorithm import ProcessGroup, Timer, linear_schedule
from zwijn_agents.training._batches import Batch, by_sequence, pruned
from zwijn_agents.training._credit import seat_returns
from zwijn_agents.training._games import Step, TrainingGames
from zwijn_agents.training._optimisers import OPTIMISERS, dense_gradients, weights_of
from zwijn_agents.training._settings import TrainSettings
from zwijn_env import InputError, layout
from zwijn_env._internal import Array, from_torch, shown

_LEAST_STD = 1e-3  # of the advantages, for a rollout of very few moves
_METRIC = re.compile(r"[^\W\d][^\n\r]*")  # a spreadsheet keeps such a name as text


class Setup(NamedTuple):
    """All that a run hands to `PPO`. Pass it on to its constructor."""

    settings: TrainSettings
    policy: Policy
    critic: Critic
    games: TrainingGames
    generator: np.random.Generator
    group: ProcessGroup
    timed: Timer
    bfloat16: bool
    average: Policy


class Choice(NamedTuple):
    """The learner's moves in one step of all games."""

    actions: Array
    """For each game. All else is for the `decisions`: the games in which the policy was asked."""
    decisions: Decisions
    memory: Array
    """What the policy remembered before it moved."""
    sequences: Array
    """A number that all turns of one seat in one match share."""
    move_log_probs: Tensor
    chosen: Array


class Estimate(NamedTuple):
    """What the critic made of some games."""

    inputs: CriticInputs
    seats: Array
    """[games, seats], the seat numbers from the mover on."""
    values: Array
    """[games, seats], by seat number."""


class Rollout(NamedTuple):
    """What `collect` returns. Seats go by their number."""

    choices: list[Choice]
    """For each step: all games' `actions`, and which of its legal moves the policy has `chosen`."""
    estimates: list[Estimate]
    """Before each step, and after the last: the critic's `values`, as [games, seats]."""
    rewards: Array
    """[steps, games, seats]"""
    episode_done: Array
    """[steps, games]"""
    round_done: Array
    """[steps, games]"""


class PPO(Named):
    """Our algorithm. A subclass's options are the keywords of its constructor, after `setup`.

    Parameters that a subclass adds are trained, and all in its `state_dict` is saved.
    """

    _architecture, _setting = "ppo", "algo"

    policy: Policy
    critic: Critic
    settings: TrainSettings
    generator: np.random.Generator
    """For random numbers in NumPy. It is saved with the run."""
    share_done: float
    """Of the run's budget, from 0 to 1."""

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, self.settings, self.generator = setup, setup.settings, setup.generator
        self.policy, self.critic = setup.policy, setup.critic
        self.share_done = 0.0
        self._device = device_of(self.policy)
        self._logged: defaultdict[str, list[Tensor]] = defaultdict(list)
        self._is_our_metric = {"round_length": True}

    def _update(self) -> None:
        """Play one rollout, and learn from it."""
        modules = len(self._modules)
        batches = self._make_batches(self._call("collect"))
        with self.setup.timed("learning"):
            for _ in range(self.settings.epochs):
                for index in self.generator.permutation(len(batches)).tolist():
                    self._optimiser_step(batches[index])
            self._call("after_update")
        if len(self._modules) != modules:
            raise InputError(
                f"{self._architecture} must make its layers in __init__, or none learns"
            )

    @torch.no_grad()
    def collect(self) -> Rollout:
        """Play `rollout_steps` moves in every game."""
        games, timed = self.setup.games, self.setup.timed
        choices, outcomes, estimates = [], [], [self._estimate(games)]
        for _ in range(self.settings.rollout_steps):
            with timed("acting"):
                choices.append(self._choose(games))
            with timed("games"):
                step = self._play(choices[-1])
                outcomes.append(self._outcome(step))
            estimates.append(self._estimate(games))
            if step.round_done.any():
                turns = layout.read(step.state_before[step.round_done], "turn") + 1
                self._logged["round_length"].append(torch.from_numpy(turns).ravel())
        return Rollout(choices, estimates, *map(np.stack, zip(*outcomes, strict=True)))

    def _choose(self, games: TrainingGames, where: Array | bool = True) -> Choice:
        """Draw a move from the policy, in those games in which the learner has a choice."""
        actions, decisions = games.decisions(where)  # `actions` has the forced moves so far
        memory, sequences = games.recall(decisions.rows)
        log_probs, new_memory, _ = self._forward(self.policy, [decisions], memory, learning=False)
        games.remember(decisions.rows, new_memory.cpu().numpy())
        chosen = decisions.legal.sample(log_probs.cpu().numpy(), self.generator)
        actions[decisions.rows] = decisions.legal.actions[chosen]
        return Choice(actions, decisions, memory, sequences, log_probs, chosen)

    def _play(self, choice: Choice) -> Step:
        return self.setup.games.step(choice.actions)

    def rewards(self, step: Step) -> Array:
        """[games, seats]: what each seat earns for this step, whoever moved."""
        if self.settings.reward == "points" or self.critic._whole_match:
            return step.rewards
        # The match is won only after the episode, so each round pays what it did for that.
        if self.settings.points_weight:
            return step.win_progress + self.settings.points_weight * step.points
        return step.win_progress

    def _outcome(self, step: Step) -> tuple[Array, Array, Array]:
        """The rewards, where an episode ended, and where a round did."""
        rewards = np.array(from_torch(self._call("rewards", step)), np.float32)
        if type(self).rewards is not PPO.rewards:
            _check_rewards(f"{self._architecture}.rewards", rewards, step, self.critic._whole_match)
        return rewards, step.done if self.critic._whole_match else step.round_done, step.round_done

    @torch.no_grad()
    def _estimate(self, games: TrainingGames, rows: Array | None = None) -> Estimate:
        with self.setup.timed("valuing"):
            states = games.states(rows)
            inputs, seats = CriticInputs(states, self._device), states.seats_from_mover()
            values = np.empty(seats.shape, np.float32)
            np.put_along_axis(values, seats, self._values(inputs, False).cpu().numpy(), axis=1)
        return Estimate(inputs, seats, values)

    def _make_batches(self, rollout: Rollout) -> list[Batch]:
        """One for each step, with the policy's advantages and the critic's targets."""
        choices, estimates, rewards, done, _ = rollout
        movers = np.stack([estimate.seats[:, 0] for estimate in estimates[:-1]])
        values = np.stack([estimate.values for estimate in estimates])
        gae, returns = seat_returns(movers, rewards, done, values, 1.0, self.settings.gae_lambda)
        spread = np.take_along_axis(returns, movers[..., None], axis=2).var()
        self._log("explained_variance", 1 - gae.var() / max(spread, _LEAST_STD**2))
        std, batches = max(gae.std(), _LEAST_STD), []
        for t, (tried, advantages) in enumerate(self._call("advantages", rollout, gae)):
            choice, estimate = choices[t], estimates[t]
            if not np.shape(tried) == np.shape(advantages) == (len(tried), len(choice.chosen)):
                raise InputError(
                    f"{self._architecture}.advantages must give two arrays of [moves tried, rows], "
                    f"not {np.shape(tried)} and {np.shape(advantages)}"
                )
            has_choice = choice.decisions.legal.counts > 1  # a recurrent policy sees forced moves
            batches.append(
                Batch(
                    _decisions=choice.decisions,
                    _turns=[choice.decisions],
                    _memory=choice.memory,
                    _tried=self._tensor(tried),
                    old_move_log_probs=choice.move_log_probs,
                    advantages=self._tensor(advantages * has_choice / std).float().ravel(),
                    critic_inputs=estimate.inputs,
                    returns=self._tensor(np.take_along_axis(returns[t], estimate.seats, axis=1)),
                )
            )
        if self.policy.memory_size:
            return by_sequence(batches, [choice.sequences for choice in choices])
        if self.settings.prune:
            return [pruned(batch, self.settings.prune) for batch in batches]
        return batches

    def advantages(self, rollout: Rollout, gae: Array) -> list[tuple[Array, Array]]:
        """For each step, the moves that were tried, and how much better than expected they did.

        `gae` is the mover's advantage, as [steps, games]. Both results are [moves tried, rows], and
        a move is an index among the step's legal ones. The advantages are then scaled by `gae`'s.
        """
        mean = gae.mean()
        return [
            (choice.chosen[None], gae[t, choice.decisions.rows][None] - mean)
            for t, choice in enumerate(rollout.choices)
        ]

    def loss(self, batch: Batch) -> Tensor:
        """What the policy minimises. Each term is a mean over its choices."""
        clip, choices = self.settings.clip, max(batch.choices, 1)
        log_probs, old_log_probs = batch.move_log_probs, batch.old_move_log_probs
        log_ratio = log_probs - old_log_probs

        ratio = log_ratio.take(batch._tried.ravel()).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages)
        policy_loss = -surrogate.sum() / choices
        entropy = -(log_probs.exp() @ log_probs) / choices
        kl = -(old_log_probs.exp() @ log_ratio) / choices

        self._log("policy_loss", policy_loss)
        self._log("entropy", entropy)
        self._log("kl", kl)
        self._log("clip_fraction", (ratio != clipped).sum() / (choices * len(batch._tried)))
        loss = policy_loss - self._scheduled("entropy") * entropy
        return loss + self.settings.kl_penalty * kl if self.settings.kl_penalty else loss

    def value_loss(self, batch: Batch) -> Tensor:
        """What the critic minimises: its squared errors in every game and seat, per choice."""
        errors = self._values(batch.critic_inputs, learning=True) - batch.returns
        loss = errors.square().sum() / max(batch.choices, 1)
        self._log("value_loss", loss)
        return loss

    def _optimiser_step(self, batch: Batch) -> None:
        log_probs, _, outputs = self._forward(self.policy, batch._turns, batch._memory, True)
        batch = replace(batch, move_log_probs=log_probs, outputs=outputs)
        # A batch may hold no turn of the policy's.
        loss = self._term("loss", batch) if len(log_probs) else 0
        (loss + self._term("value_loss", batch)).backward()

        weights, longest = weights_of(self.optimiser), self.settings.max_grad_norm
        gradients = dense_gradients(weights)
        self.setup.group.average(gradients)
        norm = torch.cat([gradient.reshape(-1) for gradient in gradients]).norm()
        if not norm.isfinite():
            raise FloatingPointError
        if norm > 0.99 * longest:  # seldom, and this finds that out sooner than the clipping itself
            nn.utils.clip_grad_norm_(weights, longest)
        rate = self._scheduled("learning_rate")
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["relative_lr"]
        self.optimiser.step()
        self.zero_grad()
        self._log("grad_norm", norm)
        self._log("learning_rate", rate)

    def after_update(self) -> None:
        """Called when an update's optimiser steps are done. It does nothing."""

    def schedule(self, share_done: float) -> dict[str, float]:
        """The `learning_rate` and the `entropy` bonus at that point of the run."""
        return linear_schedule(self.settings, share_done)

    def make_optimiser(self) -> torch.optim.Optimizer:
        """Its first group gets the scheduled learning rate. Any others keep their ratio to that."""
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return OPTIMISERS[self.settings.optimiser](weights, weight_decay=self.settings.weight_decay)

    @cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        """What `make_optimiser` made."""
        made = self._call("make_optimiser")
        name = f"{self._architecture}.make_optimiser"
        if not isinstance(made, torch.optim.Optimizer):
            raise InputError(f"{name} must return a torch optimiser, not {shown(made)}")
        for part, network in ("policy", self.policy), ("critic", self.critic):
            if {weight for weight in network.parameters() if weight.requires_grad} - {
                *weights_of(made)
            }:
                raise InputError(
                    f"{name} leaves out weights of the {part}; give it self.parameters(), or "
                    "freeze those with requires_grad_(False)"
                )
        first = made.param_groups[0].get("lr")
        for group in made.param_groups:
            group["relative_lr"] = group["lr"] / first if first else 1
        return made

    def log(self, name: str, value: Tensor | float) -> None:
        """Its mean over the update becomes a metric."""
        if name in RUN_COLUMNS or not _METRIC.fullmatch(name):
            raise InputError(
                f"a metric's name must start with a letter, and be none of {', '.join(RUN_COLUMNS)}"
                f", not {shown(name)}"
            )
        if (number := torch.as_tensor(value)).numel() != 1:
            raise InputError(f"the metric {name} must be one number, not {format_shape(number)}")
        self._log(name, number, is_ours=False)

    def _log(self, name: str, value: Tensor | float, is_ours: bool = True) -> None:
        if self._is_our_metric.setdefault(name, is_ours) != is_ours:
            raise InputError(f"PPO logs a metric {name} itself; give yours another name")
        self._logged[name].append(torch.as_tensor(value).detach().reshape(1).clone())

    def move_log_probs(self, network: Policy, batch: Batch) -> Tensor:
        """That network's log-probability of every legal move of the batch.

        A second network plays in `eval()` mode. If it has a memory, it starts from the policy's.
        """
        memory = batch._memory[:, : network.memory_size]
        return self._forward(network, batch._turns, memory, network is self.policy)[0]

    def _forward(
        self, network: Policy, turns: list[Decisions], memory: Array, learning: bool
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The moves' log-probabilities, the memory after the last turn, and the outputs.

        Each turn goes on with the first rows of the turn before it.
        """
        logits, remembered, outputs = [], self._tensor(memory), [dict[str, Tensor]() for _ in turns]
        for turn, own in zip(turns, outputs, strict=True):
            with self._running(network, learning and len(turn) > 1):
                more, remembered = call_policy(network, turn, remembered[: len(turn)], own)
            logits.append(more)
        if len(turns) == 1:
            rows = self._tensor(turn.legal.rows)
            return log_softmax_by_row(more, rows, len(turn)), remembered, own
        counts = np.concatenate([turn.legal.counts for turn in turns])
        rows = self._tensor(np.repeat(np.arange(len(counts)), counts))
        joined = {name: torch.cat([each[name] for each in outputs]) for name in own}
        return log_softmax_by_row(torch.cat(logits), rows, len(counts)), remembered, joined

    def _values(self, inputs: CriticInputs, learning: bool) -> Tensor:
        with self._running(self.critic, learning and len(inputs._games.rows) > 1):
            return call_critic(self.critic, inputs).to(self._device)

    def _running(self, network: nn.Module, training: bool) -> AbstractContextManager[object]:
        """Batch normalisation cannot learn from one row, so that is no `training`."""
        if network.training != training:
            network.train(training)
        kind = self._device.type
        return torch.autocast(kind, torch.bfloat16) if self.setup.bfloat16 else nullcontext()

    def _term(self, method: str, batch: Batch) -> Tensor:
        if not (isinstance(term := self._call(method, batch), Tensor) and term.numel() == 1):
            raise InputError(
                f"{self._architecture}.{method} must return one number as a tensor, not "
                f"{format_shape(term)}; take the mean of each term"
            )
        return term

    def _scheduled(self, name: str) -> float:
        values = self._call("schedule", self.share_done)
        if not (isinstance(values, dict) and np.isfinite(values.get(name, np.nan))):
            raise InputError(
                f"{self._architecture}.schedule must return a dict with a finite learning_rate and "
                f"entropy, not {shown(values)}"
            )
        return float(values[name])

    def _call(self, method: str, *arguments: object) -> Any:
        """So that an error in a subclass's method keeps its traceback."""
        if (found := getattr(self, method)).__module__.startswith(__package__):
            return found(*arguments)
        with users_code(f"{self._architecture}.{method}"):
            return found(*arguments)

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)


def _check_rewards(name: str, rewards: Array, step: Step, must_be_the_win: bool) -> None:
    if rewards.shape != (shape := step.rewards.shape):
        raise InputError(f"{name} must return [games, seats], here {shape}, not {rewards.shape}")
    if not np.isfinite(rewards).all():
        raise InputError(f"{name} returned a reward that is not finite")
    if must_be_the_win and not np.allclose(rewards, step.rewards):
        raise InputError(f"critic 'match' fits only the win reward, which {name} changes")
