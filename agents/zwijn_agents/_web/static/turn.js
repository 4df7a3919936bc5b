// The person's turn: the hand, and the panel under it that offers the moves.

import { asSentence } from "zwijn/api.js";
import { button, html } from "zwijn/dom.js";
import { Hand } from "zwijn/hand.js";

const GRUNTS = ["no grunt", "Oink!", "Oink oink!"];
const HINTS_SHOWN = 4;
const MOST_FLOATING_MOVES = 4; // a panel with more would hide the hand

/**
 * A button that moves the match on. It ignores the second click of a double click, which could
 * otherwise land on whatever the first has put in its place.
 * @type {(label: string, act: () => unknown, attributes: Record<string, string | boolean>) => HTMLElement}
 */
export function onceButton(label, act, attributes) {
  return button(label, (event) => event.detail < 2 && act(), attributes);
}

export class Turn {
  #grunts = 0;
  #reason = "";
  /** @type {{action: number, probability: number}[]} */
  #hints = [];
  #hand;
  #state;
  #table;

  /**
   * @param {State} state
   * @param {{ask: (what: string, details: object, take: (answer: any) => void) => void, redraw: () => void, move: (action: number, grunts: number) => void}} table
   */
  constructor(state, table) {
    this.#state = state;
    this.#table = table;
    this.#hand = new Hand(state);
  }

  drawHand() {
    return this.#hand.draw(() => this.#changed());
  }

  drawPanel() {
    const disabled = this.#state.phase !== "person";
    const draw = this.#state.moves.find((move) => move.cards.length === 0);
    const grunt = `Grunt with this move: ${GRUNTS[this.#grunts]}`;
    const offered = this.#hand.chosen.size ? this.#hand.moves : [];
    return html(
      "section",
      { class: offered.length > MOST_FLOATING_MOVES ? "panel turn long" : "panel turn" },
      html("p", { class: this.#reason && "refused", role: "status" }, this.#prompt()),
      html(
        "div",
        { class: "row" },
        ...offered.map((move) =>
          onceButton(move.words, () => this.#move(move), {
            class: "go",
            "data-key": `move-${move.action}`,
          }),
        ),
        this.#hand.chosen.size
          ? button("Put back", () => this.#choose([]), { "data-key": "back" })
          : onceButton(draw?.words ?? "draw", () => draw && this.#move(draw), {
              "data-key": "draw",
              disabled,
            }),
        button("Hint", () => this.#askHint(), { "data-key": "hint", disabled }),
        this.#state.manual_grunt &&
          button(grunt, () => this.#grunt(), { "data-key": "grunt", disabled }),
      ),
      this.#hints.length > 0 && this.#drawHints(),
    );
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (this.#state.phase === "person" && event.key === "Escape") this.#choose([]);
  }

  #prompt() {
    const { phase, table, moves } = this.#state;
    const offered = this.#hand.moves.length;
    if (phase !== "person") return `Waiting for ${table.seats[table.to_move ?? 0]?.name}.`;
    if (this.#reason) return `No. ${asSentence(this.#reason)}`;
    if (this.#hand.chosen.size === 0) {
      return moves.length > 1
        ? "Your turn. Choose cards with a ✓, or draw."
        : "Your turn. No card can go on, so draw.";
    }
    if (offered === 0)
      return this.#hand.canGrow ? "Add a card with a ✓." : "These cards make no move.";
    const more = this.#hand.canGrow ? ", or add a card with a ✓" : "";
    const isPair = this.#hand.moves.some((move) => move.words.includes(" under "));
    const order = isPair ? " The card after “under” becomes the top." : "";
    return offered > 1 ? `Choose how to lay them${more}.${order}` : `Lay it${more}.`;
  }

  #drawHints() {
    const lines = this.#hints.flatMap(({ action, probability }) => {
      const move = this.#state.moves.find((legal) => legal.action === action);
      if (!move) return [];
      const choose = button(move.words, () => this.#choose(move.cards), {
        class: "link",
        "data-key": `hint-${action}`,
      });
      return html("li", {}, choose, ` ${Math.round(100 * probability)}%`);
    });
    return html(
      "div",
      { class: "hints" },
      html("h2", {}, "The champion would play"),
      html("ol", {}, ...lines),
    );
  }

  /** @param {LegalMove} move */
  #move(move) {
    this.#table.move(move.action, this.#grunts);
  }

  #grunt() {
    this.#grunts = (this.#grunts + 1) % GRUNTS.length;
    this.#table.redraw();
  }

  /** @param {Card[]} cards */
  #choose(cards) {
    this.#hand.choose(cards);
    this.#changed();
  }

  #changed() {
    const { ask, redraw } = this.#table;
    const cards = this.#hand.chosenCards;
    this.#reason = "";
    redraw();
    if (cards.length === 0 || this.#hand.moves.length > 0 || this.#hand.canGrow) return;
    ask("explain", { cards }, ({ reason }) => {
      if (String(cards) === String(this.#hand.chosenCards)) this.#reason = reason;
      redraw();
    });
  }

  #askHint() {
    const { ask, redraw } = this.#table;
    ask("hint", {}, ({ moves }) => {
      this.#hints = moves.slice(0, HINTS_SHOWN);
      redraw();
    });
  }
}
