"""An attention network over the cards, for our trainer. From the project's folder:

zwijn train --policy examples.attention_policy:CardAttention --players 2 --out runs/attention
zwijn evaluate runs/attention greedy --import examples.attention_policy
"""

import torch
from torch import Tensor, nn

from zwijn_agents.networks import Inputs, Policy
from zwijn_env import CARDS, actions, layout

MOVES = [actions.decode(action) for action in range(actions.NUM_ACTIONS)]
PIGS = 10


class CardAttention(Policy):
    """One token for each kind of card, and one for the rest of the table.

    After they have attended to each other, a move is scored from the tokens of the cards that it
    lays. It reads the raw observation only.
    """

    laid: Tensor

    def __init__(self, width: int = 32, heads: int = 2, depth: int = 1, dropout: float = 0) -> None:
        super().__init__()
        self.card = nn.Embedding(len(CARDS), width)
        self.card_facts = nn.Linear(4, width)
        self.table = nn.Linear(layout.OBSERVATION_SIZE, width)
        block = nn.TransformerEncoderLayer(
            width, heads, 2 * width, dropout, batch_first=True, norm_first=True
        )
        self.blocks = nn.TransformerEncoder(block, depth, enable_nested_tensor=False)
        self.action = nn.Embedding(actions.NUM_ACTIONS, width)
        self.head = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1)
        )
        laid = [[move.cards.count(card) for card in CARDS] for move in MOVES]
        self.register_buffer("laid", torch.tensor(laid, dtype=torch.float32))

    def forward(self, inputs: Inputs) -> Tensor:
        observation, rows, chosen = inputs.observation, inputs.move_rows, inputs.move_actions
        hand, unseen = (observation[:, layout.SLICES[name]] for name in ("hand", "unseen"))
        top = nn.functional.pad(observation[:, layout.SLICES["top"]], (0, len(CARDS) - PIGS))
        facts = torch.stack([hand, hand.clamp(max=1), unseen, top], dim=2)  # [rows, cards, 4]
        cards = self.card.weight + self.card_facts(facts)
        tokens = self.blocks(torch.cat([self.table(observation)[:, None], cards], dim=1))

        table, cards = tokens[:, 0].index_select(0, rows), tokens[:, 1:].index_select(0, rows)
        cards_laid = (self.laid[chosen, :, None] * cards).sum(dim=1)
        logits: Tensor = self.head(table + cards_laid + self.action(chosen))
        return logits.squeeze(1)  # one for each legal move
