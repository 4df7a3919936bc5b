"""Self-play PPO, from top to bottom: collect, advantages, loss, step.

It differs from the single-agent form in three ways:
- One policy moves for every seat, so the critic gives a value for each seat.
- A round is an episode, and nothing is discounted. `games.py` has the reward.
- Only legal moves get a logit, so `log_probs` is one flat list of all rows' legal moves, and a
  chosen move is an index into that list.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zwijn_agents._training.algorithm import Gradients, Timer, annealed
from zwijn_agents._training.credit import seat_returns
from zwijn_agents._training.games import TrainingGames
from zwijn_agents._training.learner import Learner
from zwijn_agents._training.minibatches import Minibatch, by_sequence
from zwijn_agents._training.paired import Alternatives, draw_alternatives
from zwijn_agents._training.settings import TrainSettings
from zwijn_agents.features._decisions import Decisions
from zwijn_env._internal import Array

_LEAST_STD = 1e-3  # of the advantages, for a rollout of very few moves


class Transition(NamedTuple):
    """One step of all games. What concerns the policy has a row for each of the `decisions`."""

    decisions: Decisions
    memory: Array
    """What the policy remembered before it moved."""
    sequences: Array
    """A number that all turns of one seat in one match share."""
    log_probs: Tensor
    chosen: Array
    states: Tensor
    """The critic's input, for every game."""
    seats: Array
    """[games, seats], the seat numbers from the mover on."""
    rewards: Array
    done: Array
    alternatives: Alternatives | None
    alternative_values: Array | None


class PPO(NamedTuple):
    """All that learning needs. It keeps no state of its own."""

    settings: TrainSettings
    learner: Learner
    games: TrainingGames
    generator: np.random.Generator
    gradients: Gradients
    timed: Timer

    def update(self, share_done: float) -> dict[str, float]:
        """Play one rollout and learn from it. Return the mean of each term of the loss."""
        learning_rate, entropy_bonus = annealed(self.settings, share_done)
        minibatches = self.advantages(*self.collect())
        history = []
        with self.timed("learning"):
            for _ in range(self.settings.epochs):
                for index in self.generator.permutation(len(minibatches)).tolist():
                    loss, terms = self.loss(minibatches[index], entropy_bonus)
                    self.step(loss, learning_rate)
                    history.append(torch.stack(list(terms.values())).detach())
        means = torch.stack(history).mean(dim=0)
        self.gradients.average([means])
        return dict(zip(terms, means.tolist(), strict=True))

    @torch.no_grad()
    def collect(self) -> tuple[list[Transition], Array]:
        """Play. Return the steps, and the critic's [steps + 1, games, seats] values."""
        games, learner = self.games, self.learner
        rollout, values = [], []
        for _ in range(self.settings.rollout_steps):
            with self.timed("acting"):
                actions, decisions = games.decisions()  # `actions` has the forced moves so far
                rows, legal = decisions.rows, decisions.legal
                memory, sequences = games.recall(rows)
                log_probs, new_memory = learner.log_probs([decisions], memory)
                games.remember(rows, new_memory.cpu().numpy())
                chosen = legal.sample(log_probs.cpu().numpy(), self.generator)
                actions[rows] = legal.actions[chosen]
            states, seats, value = self._evaluate(games)
            values.append(value)

            alternatives = alternative_values = None
            if self.settings.advantages == "paired":
                alternatives = draw_alternatives(
                    legal, log_probs.cpu().numpy(), chosen, self.generator
                )
                with self.timed("games"):
                    copies, earned, ended = games.play_in_copies(
                        rows, legal.actions[alternatives.moves]
                    )
                outcomes = earned[rows] + self._evaluate(copies, rows)[2] * ~ended[rows, None]
                alternative_values = outcomes[np.arange(len(rows)), seats[rows, 0]]

            with self.timed("games"):
                rewards, done = games.play(actions)
            turn = decisions, memory, sequences, log_probs, chosen
            rollout.append(
                Transition(*turn, states, seats, rewards, done, alternatives, alternative_values)
            )
        values.append(self._evaluate(games)[2])
        return rollout, np.stack(values)

    def advantages(self, rollout: list[Transition], values: Array) -> list[Minibatch]:
        """How much better than expected each move came out, and the critic's targets."""
        movers = np.stack([step.seats[:, 0] for step in rollout])
        rewards, done = [step.rewards for step in rollout], [step.done for step in rollout]
        gae, returns = seat_returns(movers, rewards, done, values, 1.0, self.settings.gae_lambda)
        mean, std = gae.mean(), max(gae.std(), _LEAST_STD)

        minibatches, tensor = [], self.learner.tensor
        for t, step in enumerate(rollout):
            rows = step.decisions.rows
            if step.alternatives is None:
                moves, advantages = step.chosen[None], gae[t, rows][None] - mean
            else:
                outcomes = step.rewards + values[t + 1] * ~step.done[:, None]
                gaps = outcomes[rows, movers[t, rows]] - step.alternative_values
                moves, advantages = step.alternatives.advantages(step.chosen, gaps)
            has_choice = step.decisions.legal.counts > 1  # a recurrent policy sees forced moves too
            minibatches.append(
                Minibatch(
                    turns=[step.decisions],
                    memory=step.memory,
                    old_log_probs=step.log_probs,
                    moves=tensor(moves),
                    advantages=tensor(advantages * has_choice / std),
                    states=step.states,
                    returns=tensor(np.take_along_axis(returns[t], step.seats, axis=1)),
                )
            )
        if self.learner.policy.memory_size:
            return by_sequence(minibatches, [step.sequences for step in rollout])
        return minibatches

    def loss(self, batch: Minibatch, entropy_bonus: float) -> tuple[Tensor, dict[str, Tensor]]:
        """What is minimised, and the terms to log.

        Each is a sum divided by the number of the policy's choices. So is the value loss, which
        sums over every game and seat, and has no coefficient.
        """
        clip, choices = self.settings.clip, max(batch.choices, 1)
        log_probs, _ = self.learner.log_probs(batch.turns, batch.memory, training=True)
        log_ratio = log_probs - batch.old_log_probs

        ratio = log_ratio.take(batch.moves).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages)
        policy_loss = -surrogate.sum() / choices

        value_loss = (self.learner.values(batch.states) - batch.returns).square().sum() / choices
        entropy = -(log_probs.exp() @ log_probs) / choices
        kl = -(batch.old_log_probs.exp() @ log_ratio) / choices

        loss = policy_loss + value_loss - entropy_bonus * entropy + self.settings.kl_penalty * kl
        terms = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy, "kl": kl}
        return loss, terms

    def step(self, loss: Tensor, learning_rate: float) -> None:
        """One gradient step of the policy and the critic."""
        optimiser = self.learner.optimiser
        optimiser.param_groups[0]["lr"] = learning_rate
        optimiser.zero_grad()
        loss.backward()
        self.gradients.average(self.learner.dense_gradients())
        torch.nn.utils.clip_grad_norm_(self.learner.weights, self.settings.max_grad_norm)
        optimiser.step()

    def _evaluate(
        self, games: TrainingGames, rows: Array | None = None
    ) -> tuple[Tensor, Array, Array]:
        """The critic's input, the seats from the mover on, and the values by seat number."""
        with self.timed("critic"):
            rows = np.arange(self.settings.games) if rows is None else rows
            states, seats = self.learner.tensor(games.states(rows)), games.seats_from_mover()[rows]
            values = np.empty(seats.shape, np.float32)
            np.put_along_axis(values, seats, self.learner.values(states).cpu().numpy(), axis=1)
        return states, seats, values
