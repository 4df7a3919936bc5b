// The person's turn: the hand, and the panel beside it that offers the moves.

import { asSentence } from "zwijn/api.js";
import { button, html } from "zwijn/dom.js";
import { Hand } from "zwijn/hand.js";
import { drawColumns } from "zwijn/table.js";
import { points } from "zwijn/verdicts.js";

const GRUNTS = ["Grunt: no", "Grunt: once", "Grunt: twice"];
const HINTS_SHOWN = 4;
const LEGEND =
  "The cost is in percentage points of your chance to win. The first guess is the champion’s.";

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
  /** @type {HintedMove[] | null} null while the judge thinks */
  #hints = [];
  /** @type {number | undefined} */
  #hinted;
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
    const offered = this.#offered.map((move) =>
      onceButton(move.words, () => this.#move(move), {
        class: "go",
        "data-key": `move-${move.action}`,
      }),
    );
    const hasHint = this.#hints?.length !== 0;
    const prompt = html("p", { class: this.#reason && "refused", role: "status" }, this.#prompt());
    return html(
      "section",
      { class: "panel turn" },
      html(
        "div",
        { class: "offers" },
        ...(hasHint ? [this.#drawHints()] : [prompt, html("div", { class: "row" }, ...offered)]),
      ),
      html(
        "div",
        { class: "controls" },
        this.#hand.chosen.size
          ? button("Put back", () => this.#choose([]), { "data-key": "back" })
          : onceButton(draw?.words ?? "draw", () => draw && this.#move(draw), {
              "data-key": "draw",
              disabled,
            }),
        button(
          hasHint ? "Close hint" : "Hint",
          () => (hasHint ? this.#hint([]) : this.#askHint()),
          {
            "data-key": "hint",
            disabled,
          },
        ),
        this.#state.manual_grunt &&
          button(GRUNTS[this.#grunts], () => this.#grunt(), { "data-key": "grunt", disabled }),
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (this.#state.phase !== "person" || event.key !== "Escape") return;
    if (this.#hints?.length === 0) this.#choose([]);
    else this.#hint([]);
  }

  get #offered() {
    const moves = this.#hand.chosen.size ? this.#hand.moves : [];
    return moves.filter((move) => move.action === (this.#hinted ?? move.action));
  }

  #prompt() {
    const { phase, table, moves } = this.#state;
    const offered = this.#offered.length;
    if (phase !== "person") return `Waiting for ${table.seats[table.to_move ?? 0]?.name}.`;
    if (this.#reason) return `No. ${asSentence(this.#reason)}`;
    if (this.#hinted !== undefined && offered === 0) return "Press the button to draw.";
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
    if (!this.#hints) return html("p", { role: "status" }, "Thinking ahead...");
    const rows = this.#hints.flatMap(({ action, probability, cost }, place) => {
      const move = this.#state.moves.find((legal) => legal.action === action);
      if (!move) return [];
      const choose = button(move.words, () => this.#choose(move.cards, action), {
        class: "link",
        "data-key": `hint-${action}`,
      });
      return [[choose, `${Math.round(100 * probability)}%`, place ? points(cost) : "best"]];
    });
    const header = ["hint", "first guess", "cost"];
    return html(
      "div",
      { class: "hints" },
      drawColumns(header, rows),
      html("p", { class: "note" }, LEGEND),
    );
  }

  /** @param {HintedMove[] | null} hints */
  #hint(hints) {
    this.#hints = hints;
    this.#table.redraw();
  }

  /** @param {LegalMove} move */
  #move(move) {
    this.#table.move(move.action, this.#grunts);
  }

  #grunt() {
    this.#grunts = (this.#grunts + 1) % GRUNTS.length;
    this.#table.redraw();
  }

  /** @param {Card[]} cards @param {number} [hinted] the one way to lay them that is offered */
  #choose(cards, hinted) {
    this.#hand.choose(cards);
    this.#changed(hinted);
  }

  /** @param {number} [hinted] */
  #changed(hinted) {
    this.#hints = [];
    this.#hinted = hinted;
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
    this.#hint(null);
    this.#table.ask("hint", {}, ({ moves }) => {
      if (!this.#hints) this.#hint(moves.slice(0, HINTS_SHOWN));
    });
  }
}
