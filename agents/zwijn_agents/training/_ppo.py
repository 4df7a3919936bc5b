"""Self-play PPO, from top to bottom: collect, rewards, advantages, loss, optimiser step.

It differs from the single-agent form in four ways:
- One policy moves for every seat, so the critic gives a value for each seat.
- An episode is a round, or for the match critic a match. Nothing is discounted.
- Only legal moves get a logit, so `move_log_probs` is one flat list of all rows' legal moves, and
  a chosen move is an index into that list.
- The critic shares no weights with the policy, so its work goes to an executor, which may be a
  second thread. That changes no result.
"""

from collections import defaultdict
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zwijn_agents.features._decisions import Decisions
from zwijn_agents.networks import Policy
from zwijn_agents.networks._built_in import Critic
from zwijn_agents.networks._fused import log_softmax_by_row
from zwijn_agents.networks._policy import call_policy, device_of
from zwijn_agents.training._algorithm import ProcessGroup, Timer, linear_schedule
from zwijn_agents.training._batches import Batch, by_sequence, pruned
from zwijn_agents.training._credit import seat_returns
from zwijn_agents.training._executor import AtOnce, critics_executor
from zwijn_agents.training._games import States, Step, TrainingGames
from zwijn_agents.training._optimisers import OPTIMISERS, dense_gradients
from zwijn_agents.training._settings import TrainSettings
from zwijn_env._internal import Array

_LEAST_STD = 1e-3  # of the advantages, for a rollout of very few moves


class Setup(NamedTuple):
    """All that a run hands to PPO."""

    settings: TrainSettings
    policy: Policy
    critic: Critic
    games: TrainingGames
    generator: np.random.Generator
    group: ProcessGroup
    timed: Timer
    bfloat16: bool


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

    inputs: Tensor
    seats: Array
    """[games, seats], the seat numbers from the mover on."""
    values: Array
    """[games, seats], by seat number."""


class Rollout(NamedTuple):
    """The arrays are [steps, games], and the rewards [steps, games, seats]."""

    choices: list[Choice]
    estimates: list[Estimate]
    """Before each step, and after the last."""
    rewards: Array
    episode_done: Array
    round_done: Array


class PPO(nn.Module):
    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self.setup, self.settings = setup, setup.settings
        self.policy, self.critic = setup.policy, setup.critic
        self.share_done = 0.0
        self._device = device_of(self.policy)
        self._executor: Executor = AtOnce()
        self._logged: defaultdict[str, list[Tensor]] = defaultdict(list)

    def update(self, share_done: float) -> dict[str, float]:
        """Play one rollout and learn from it. Return the mean of all that was logged."""
        self.share_done, self._logged = share_done, defaultdict(list)
        with critics_executor(self._device) as self._executor:
            batches = self.make_batches(self.collect())
            with self.setup.timed("learning"):
                for _ in range(self.settings.epochs):
                    for index in self.setup.generator.permutation(len(batches)).tolist():
                        self.optimiser_step(batches[index])
        self.after_update()
        names = sorted(self._logged)  # in one order on all ranks, whichever thread came first
        means = torch.stack([torch.stack(self._logged[name]).mean() for name in names])
        self.setup.group.average([means])
        return dict(zip(names, means.tolist(), strict=True))

    @torch.no_grad()
    def collect(self) -> Rollout:
        """Play `rollout_steps` moves in every game."""
        games, timed = self.setup.games, self.setup.timed
        choices, outcomes, estimates = [], [], []
        for _ in range(self.settings.rollout_steps):
            with timed("acting"):
                estimates.append(self._executor.submit(self.estimate, games.states()))
                choices.append(self.choose(games))
            with timed("games"):
                outcomes.append(self.outcome(self.play(choices[-1])))
        with timed("acting"):
            estimates.append(self._executor.submit(self.estimate, games.states()))
            arrays = map(np.stack, zip(*outcomes, strict=True))
            return Rollout(choices, [job.result() for job in estimates], *arrays)

    def choose(self, games: TrainingGames, where: Array | bool = True) -> Choice:
        """Draw a move from the policy, in those games in which the learner has a choice."""
        actions, decisions = games.decisions(where)  # `actions` has the forced moves so far
        memory, sequences = games.recall(decisions.rows)
        log_probs, new_memory = self._forward(self.policy, [decisions], memory, learning=False)
        games.remember(decisions.rows, new_memory.cpu().numpy())
        chosen = decisions.legal.sample(log_probs.cpu().numpy(), self.setup.generator)
        actions[decisions.rows] = decisions.legal.actions[chosen]
        return Choice(actions, decisions, memory, sequences, log_probs, chosen)

    def play(self, choice: Choice) -> Step:
        return self.setup.games.step(choice.actions)

    def outcome(self, step: Step) -> tuple[Array, Array, Array]:
        """The rewards, where an episode ended, and where a round did."""
        episode_done = step.done if self.critic.whole_match else step.round_done
        return np.asarray(self.rewards(step), np.float32), episode_done, step.round_done

    def rewards(self, step: Step) -> Array:
        """[games, seats]: what each seat earns for this step, whoever moved."""
        if self.settings.reward == "points" or self.critic.whole_match:
            return step.rewards
        # The match is won only after the episode, so each round pays what it did for that.
        if self.settings.points_weight:
            return step.win_progress + self.settings.points_weight * step.points
        return step.win_progress

    @torch.no_grad()
    def estimate(self, states: States) -> Estimate:
        inputs = self._tensor(
            self.critic.encode(states.all_games, states.rows, states.with_opponent)
        )
        seats = states.seats_from_mover()
        values = np.empty(seats.shape, np.float32)
        with self._precision():
            np.put_along_axis(values, seats, self.critic(inputs).cpu().numpy(), axis=1)
        return Estimate(inputs, seats, values)

    def make_batches(self, rollout: Rollout) -> list[Batch]:
        """One for each step, with the policy's advantages and the critic's targets."""
        choices, estimates, rewards, done, _ = rollout
        movers = np.stack([estimate.seats[:, 0] for estimate in estimates[:-1]])
        values = np.stack([estimate.values for estimate in estimates])
        gae, returns = seat_returns(movers, rewards, done, values, 1.0, self.settings.gae_lambda)
        std, batches = max(gae.std(), _LEAST_STD), []
        for t, (tried, advantages) in enumerate(self.advantages(rollout, gae)):
            choice, estimate = choices[t], estimates[t]
            has_choice = choice.decisions.legal.counts > 1  # a recurrent policy sees forced moves
            batches.append(
                Batch(
                    turns=[choice.decisions],
                    memory=choice.memory,
                    old_move_log_probs=choice.move_log_probs,
                    tried=self._tensor(tried),
                    advantages=self._tensor(advantages * has_choice / std),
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
        """For each step, the moves that were tried, and how much better than expected they did."""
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

        ratio = log_ratio.take(batch.tried).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages)
        policy_loss = -surrogate.sum() / choices
        entropy = -(log_probs.exp() @ log_probs) / choices
        kl = -(old_log_probs.exp() @ log_ratio) / choices

        self.log("policy_loss", policy_loss)
        self.log("entropy", entropy)
        self.log("kl", kl)
        loss = policy_loss - self.schedule(self.share_done)["entropy"] * entropy
        return loss + self.settings.kl_penalty * kl if self.settings.kl_penalty else loss

    def value_loss(self, batch: Batch) -> Tensor:
        """What the critic minimises: its squared errors in every game and seat, per choice."""
        with self._precision():
            values: Tensor = self.critic(batch.critic_inputs)
        loss = (values - batch.returns).square().sum() / max(batch.choices, 1)
        self.log("value_loss", loss)
        return loss

    def optimiser_step(self, batch: Batch) -> None:
        critics_part = self._executor.submit(lambda: self.value_loss(batch).backward())
        loss = self.loss(batch._replace(move_log_probs=self.move_log_probs(self.policy, batch)))
        if loss.requires_grad:  # a batch may hold no turn of the policy's
            loss.backward()
        critics_part.result()

        weights, longest = self.optimiser.param_groups[0]["params"], self.settings.max_grad_norm
        gradients = dense_gradients(weights)
        self.setup.group.average(gradients)
        # They seldom need clipping, and this finds that out sooner than the clipping itself.
        if torch.cat([gradient.reshape(-1) for gradient in gradients]).norm() > 0.99 * longest:
            nn.utils.clip_grad_norm_(weights, longest)
        self.optimiser.param_groups[0]["lr"] = self.schedule(self.share_done)["learning_rate"]
        self.optimiser.step()
        for weight in weights:
            weight.grad = None

    def after_update(self) -> None:
        """Keep the ranks' networks alike, where their averaged gradients do not."""
        group, policy = self.setup.group, self.policy.state_dict(keep_vars=True)
        if self.settings.optimiser == "soap":  # its bases amplify the rounding of unlike processors
            group.average([weight.detach() for weight in self.parameters() if weight.requires_grad])
        group.copy_from_rank_0([tensor for tensor in policy.values() if not tensor.requires_grad])

    def schedule(self, share_done: float) -> dict[str, float]:
        """The `learning_rate` and the `entropy` bonus at that point of the run."""
        return linear_schedule(self.settings, share_done)

    def make_optimiser(self) -> torch.optim.Optimizer:
        weights = [weight for weight in self.parameters() if weight.requires_grad]
        return OPTIMISERS[self.settings.optimiser](weights)

    @cached_property
    def optimiser(self) -> torch.optim.Optimizer:
        return self.make_optimiser()

    def log(self, name: str, value: Tensor) -> None:
        """Its mean over the update becomes a metric."""
        self._logged[name].append(value.detach())

    def move_log_probs(self, network: Policy, batch: Batch) -> Tensor:
        """That network's log-probability of every legal move of the batch."""
        return self._forward(network, batch.turns, batch.memory, learning=True)[0]

    def _forward(
        self, network: Policy, turns: list[Decisions], memory: Array, learning: bool
    ) -> tuple[Tensor, Tensor]:
        """The moves' log-probabilities, and the memory after the last turn.

        Each turn goes on with the first rows of the turn before it.
        """
        logits, remembered = [], self._tensor(memory)
        for turn in turns:
            mode = learning and len(turn) > 1  # batch normalisation cannot learn from one row
            if network.training != mode:
                network.train(mode)
            with self._precision():
                more, remembered = call_policy(network, turn, remembered[: len(turn)])
            logits.append(more)
        if len(turns) == 1:
            return log_softmax_by_row(more, self._tensor(turn.legal.rows), len(turn)), remembered
        counts = np.concatenate([turn.legal.counts for turn in turns])
        rows = self._tensor(np.repeat(np.arange(len(counts)), counts))
        return log_softmax_by_row(torch.cat(logits), rows, len(counts)), remembered

    def _tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def _precision(self) -> AbstractContextManager[object]:
        kind = self._device.type
        return torch.autocast(kind, torch.bfloat16) if self.setup.bfloat16 else nullcontext()
