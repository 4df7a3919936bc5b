"""Self-play PPO, from top to bottom: collect, advantages, loss, step.

It differs from the single-agent form in four ways:
- One policy moves for every seat, so the critic gives a value for each seat.
- An episode is a round, or for the match critic a match. Nothing is discounted. `games.py` has the
  reward.
- Only legal moves get a logit, so `log_probs` is one flat list of all rows' legal moves, and a
  chosen move is an index into that list.
- The critic shares no weights with the policy, so its work is done `aside`, on a second core.
  That changes no result.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zwijn_agents.features._decisions import Decisions
from zwijn_agents.training._algorithm import Gradients, Timer, annealed
from zwijn_agents.training._credit import seat_returns
from zwijn_agents.training._games import States, TrainingGames
from zwijn_agents.training._learner import Learner
from zwijn_agents.training._minibatches import Minibatch, by_sequence, pruned
from zwijn_agents.training._paired import Alternatives, draw_alternatives, outcomes
from zwijn_agents.training._settings import TrainSettings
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
    alternatives: Alternatives | None
    rewards: Array
    done: Array
    rounds_ended: Array


class Valued(NamedTuple):
    """What the critic made of some games."""

    inputs: Tensor
    seats: Array
    """[games, seats], the seat numbers from the mover on."""
    values: Array
    """[games, seats], by seat number."""


class Rollout(NamedTuple):
    steps: list[Transition]
    states: list[Valued]
    """Before each step, and after the last."""
    alternatives: list[Valued]
    """With paired advantages, after each step's alternative moves."""


class PPO(NamedTuple):
    """All that learning needs. It keeps no state of its own."""

    settings: TrainSettings
    learner: Learner
    games: TrainingGames
    generator: np.random.Generator
    gradients: Gradients
    timed: Timer
    aside: Executor

    def update(self, share_done: float) -> dict[str, float]:
        """Play one rollout and learn from it. Return the mean of each term of the loss."""
        learning_rate, entropy_bonus = annealed(self.settings, share_done)
        minibatches = self.advantages(self.collect())
        history = []
        with self.timed("learning"):
            for _ in range(self.settings.epochs):
                for index in self.generator.permutation(len(minibatches)).tolist():
                    terms = self.step(minibatches[index], learning_rate, entropy_bonus)
                    history += [term.detach() for term in terms.values()]
        means = torch.stack(history).view(-1, len(terms)).mean(dim=0)
        self.gradients.average([means])
        return dict(zip(terms, means.tolist(), strict=True))

    @torch.no_grad()
    def collect(self) -> Rollout:
        """Play `rollout_steps` moves in every game."""
        games, generator = self.games, self.generator
        steps, states, after_alternatives = [], [], []
        for steps_left in reversed(range(self.settings.rollout_steps)):
            with self.timed("acting"):
                states.append(self.aside.submit(self._evaluate, games.states()))
                actions, decisions = games.decisions()  # `actions` has the forced moves so far
                rows, legal = decisions.rows, decisions.legal
                memory, sequences = games.recall(rows)
                log_probs, chosen = self._choose(games, decisions, memory)
                actions[rows] = legal.actions[chosen]

            with self.timed("games"):
                others = None
                if self.settings.advantages == "paired":
                    others = draw_alternatives(legal, log_probs.cpu().numpy(), chosen, generator)
                    instead, more = legal.actions[others.moves], self.settings.lookahead
                    after, earned, ended = self.try_out(rows, instead, min(more, steps_left))
                    others = others._replace(rewards=earned, done=ended)
                    after_alternatives.append(self.aside.submit(self._evaluate, after))
                results = *games.play(actions), games.rounds_ended()
            steps.append(
                Transition(decisions, memory, sequences, log_probs, chosen, others, *results)
            )
        states.append(self.aside.submit(self._evaluate, games.states()))
        with self.timed("acting"):
            return Rollout(
                steps, *([job.result() for job in jobs] for jobs in (states, after_alternatives))
            )

    def try_out(self, rows: Array, actions: Array, more: int) -> tuple[States, Array, Array]:
        """Play the actions in copies of those games, and up to `more` moves of the same round.

        Return the states that they reach, the rewards, and where an episode ended.
        """
        copies, first = self.games.copies(), np.full(self.settings.games, -1)
        first[rows] = actions
        playing = first >= 0
        rewards, done = copies.play(first, playing)
        for _ in range(more):
            playing &= ~copies.rounds_ended()
            actions, decisions = copies.decisions(playing)
            _, chosen = self._choose(copies, decisions, copies.recall(decisions.rows)[0])
            actions[decisions.rows] = decisions.legal.actions[chosen]
            earned, ended = copies.play(actions, playing)
            rewards, done = rewards + earned, done | ended
        return copies.states(rows), rewards[rows], done[rows]

    def advantages(self, rollout: Rollout) -> list[Minibatch]:
        """How much better than expected each move came out, and the critic's targets."""
        steps, states, tensor = rollout.steps, rollout.states, self.learner.tensor
        movers = np.stack([state.seats[:, 0] for state in states[:-1]])
        values = np.stack([state.values for state in states])
        rewards, done = np.stack([s.rewards for s in steps]), np.stack([s.done for s in steps])
        gae, returns = seat_returns(movers, rewards, done, values, 1.0, self.settings.gae_lambda)
        mean, std = gae.mean(), max(gae.std(), _LEAST_STD)

        if rollout.alternatives:
            rounds_ended = np.stack([step.rounds_ended for step in steps])
            played = outcomes(rewards, done, rounds_ended, values, self.settings.lookahead)

        minibatches = []
        for t, step in enumerate(steps):
            rows = step.decisions.rows
            if (others := step.alternatives) is None:
                moves, advantages = step.chosen[None], gae[t, rows][None] - mean
            else:
                instead = others.rewards + rollout.alternatives[t].values * ~others.done[:, None]
                gaps = (played[t, rows] - instead)[np.arange(len(rows)), movers[t, rows]]
                moves, advantages = others.advantages(step.chosen, gaps)
            has_choice = step.decisions.legal.counts > 1  # a recurrent policy sees forced moves too
            minibatches.append(
                Minibatch(
                    turns=[step.decisions],
                    memory=step.memory,
                    old_log_probs=step.log_probs,
                    moves=tensor(moves),
                    advantages=tensor(advantages * has_choice / std),
                    states=states[t].inputs,
                    returns=tensor(np.take_along_axis(returns[t], states[t].seats, axis=1)),
                )
            )
        if self.learner.policy.memory_size:
            return by_sequence(minibatches, [step.sequences for step in steps])
        if self.settings.prune:
            return [pruned(batch, self.settings.prune) for batch in minibatches]
        return minibatches

    def loss(self, batch: Minibatch, entropy_bonus: float) -> tuple[Tensor, dict[str, Tensor]]:
        """What the policy minimises, and the terms to log. Each is a mean over its choices."""
        clip, choices = self.settings.clip, max(batch.choices, 1)
        log_probs, _ = self.learner.log_probs(batch.turns, batch.memory, training=True)
        log_ratio = log_probs - batch.old_log_probs

        ratio = log_ratio.take(batch.moves).exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        surrogate = torch.minimum(ratio * batch.advantages, clipped * batch.advantages)
        policy_loss = -surrogate.sum() / choices
        entropy = -(log_probs.exp() @ log_probs) / choices
        kl = -(batch.old_log_probs.exp() @ log_ratio) / choices

        loss = policy_loss - entropy_bonus * entropy
        if self.settings.kl_penalty:
            loss = loss + self.settings.kl_penalty * kl
        return loss, {"policy_loss": policy_loss, "entropy": entropy, "kl": kl}

    def value_loss(self, batch: Minibatch) -> Tensor:
        """What the critic minimises: its squared errors in every game and seat, per choice."""
        errors = self.learner.values(batch.states) - batch.returns
        return errors.square().sum() / max(batch.choices, 1)

    def step(
        self, batch: Minibatch, learning_rate: float, entropy_bonus: float
    ) -> dict[str, Tensor]:
        """One gradient step of the policy and the critic. Return the terms to log."""
        critics_part = self.aside.submit(lambda: _backward(self.value_loss(batch)))
        loss, terms = self.loss(batch, entropy_bonus)
        _backward(loss)
        terms["value_loss"] = critics_part.result()

        gradients = self.learner.dense_gradients()
        self.gradients.average(gradients)
        self.learner.descend(gradients, learning_rate, self.settings.max_grad_norm)
        return terms

    def _choose(
        self, games: TrainingGames, decisions: Decisions, memory: Array
    ) -> tuple[Tensor, Array]:
        """The log-probabilities of the legal moves, and one drawn for each row."""
        log_probs, new_memory = self.learner.log_probs([decisions], memory)
        games.remember(decisions.rows, new_memory.cpu().numpy())
        return log_probs, decisions.legal.sample(log_probs.cpu().numpy(), self.generator)

    @torch.no_grad()
    def _evaluate(self, states: States) -> Valued:
        inputs, seats = self.learner.tensor(states.describe()), states.seats_from_mover()
        values = np.empty(seats.shape, np.float32)
        np.put_along_axis(values, seats, self.learner.values(inputs).cpu().numpy(), axis=1)
        return Valued(inputs, seats, values)


def _backward(loss: Tensor) -> Tensor:
    if loss.requires_grad:  # a minibatch may hold no turn of the policy's
        loss.backward()
    return loss
