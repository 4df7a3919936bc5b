// Choosing cards. It knows no rule: it only compares the chosen cards with those of the legal moves.

import { button, html } from "zwijn/dom.js";
import { drawCard, nameCard } from "zwijn/table.js";

/** @type {(part: Card[], whole: Card[]) => boolean} */
function isPartOf(part, whole) {
  /** @type {(cards: Card[], card: Card) => number} */
  const count = (cards, card) => cards.filter((other) => other === card).length;
  return part.every((card) => count(part, card) <= count(whole, card));
}

export class Hand {
  /** @type {Set<number>} places in the hand */
  chosen = new Set();
  #focused = 0; // the one card that Tab stops at; the arrows reach the others
  #cards;
  #state;

  /** @param {State} state */
  constructor(state) {
    this.#state = state;
    this.#cards = state.table.seats[0]?.hand ?? [];
    this.#focused = Math.max(
      this.#cards.findIndex((card) => this.#canAdd(card)),
      0,
    );
  }

  get chosenCards() {
    return this.#cards.filter((_, place) => this.chosen.has(place));
  }

  /** The moves that lay exactly the chosen cards. */
  get moves() {
    const cards = this.chosenCards;
    return this.#state.moves.filter(
      (move) => move.cards.length === cards.length && isPartOf(cards, move.cards),
    );
  }

  /** Whether some move lays the chosen cards and more. */
  get canGrow() {
    return this.#cards.some((card, place) => !this.chosen.has(place) && this.#canAdd(card));
  }

  /** @param {Card[]} cards */
  choose(cards) {
    this.chosen.clear();
    for (const card of cards) {
      this.chosen.add(
        this.#cards.findIndex((held, place) => held === card && !this.chosen.has(place)),
      );
    }
  }

  /** @param {() => void} changed */
  draw(changed) {
    const fresh = [...this.#state.new_cards];
    const buttons = this.#cards.map((card, place) => {
      const isChosen = this.chosen.has(place);
      const fits = !isChosen && this.#canAdd(card);
      const isNew = fresh.includes(card) && fresh.splice(fresh.indexOf(card), 1).length > 0;
      const toggle = () => {
        if (!this.chosen.delete(place)) this.chosen.add(place);
        this.#focused = place;
        changed();
      };
      return button(drawCard(card), toggle, {
        class: [fits && "fits", isNew && "new"].filter(Boolean).join(" "),
        "aria-label": [nameCard(card), fits && "can go on", isNew && "new"]
          .filter(Boolean)
          .join(", "),
        "aria-pressed": String(isChosen),
        "data-key": `card-${place}`,
        tabindex: place === this.#focused ? 0 : -1,
        disabled: this.#state.phase !== "person",
      });
    });
    const element = html(
      "div",
      { class: "cards hand", role: "toolbar", "aria-label": "Your hand" },
      ...buttons,
    );
    element.addEventListener("keydown", (event) => {
      const from = event.target instanceof HTMLButtonElement ? buttons.indexOf(event.target) : 0;
      const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: -1 }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      this.#focused = (to + buttons.length) % buttons.length;
      buttons.forEach((card, place) => {
        card.tabIndex = place === this.#focused ? 0 : -1;
      });
      buttons[this.#focused]?.focus();
      buttons[this.#focused]?.scrollIntoView({ block: "nearest" });
    });
    return element;
  }

  /** @param {Card} card */
  #canAdd(card) {
    const cards = [...this.chosenCards, card];
    return this.#state.moves.some((move) => isPartOf(cards, move.cards));
  }
}
