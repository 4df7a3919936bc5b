// How to play. The rules' own words come from the server, for the house rules in force.

import { button, html } from "zwijn/dom.js";
import { drawCard, nameCard } from "zwijn/table.js";

/** @type {Card[]} */
const SHOWN = [7, "lucky", "farmer", "boar", "dung"];

const text = html("div", { class: "rules" });

export const rulesButton = button("Rules", () => rulesDialog.showModal());

/**
 * A line that starts with two spaces names a move, and one that is indented further goes on.
 * @param {string} rules
 */
export function setRules(rules) {
  const paragraphs = rules.replace(/\n {3,}/g, " ").split(/\n(?=[ A-Z\n])/);
  text.replaceChildren(
    ...paragraphs.map((paragraph) => {
      const [, move, meaning] = paragraph.match(/^ {2}(\w+) +(.*)/) ?? [];
      return move
        ? html("p", { class: "move" }, html("b", {}, move), meaning)
        : html("p", {}, paragraph);
    }),
  );
}

/** @type {HTMLDialogElement} */
export const rulesDialog = html(
  "dialog",
  { "aria-label": "How to play" },
  html(
    "div",
    { class: "row" },
    html("h2", {}, "How to play"),
    button("Close", () => rulesDialog.close()),
  ),
  html(
    "div",
    { class: "cards" },
    ...SHOWN.map((card) => html("div", { class: "pile" }, drawCard(card), nameCard(card))),
  ),
  html(
    "p",
    {},
    "The large card in the middle of the table is ",
    html("b", {}, "the top"),
    ". You lay your cards on it.",
  ),
  text,
  html("h2", {}, "At this table"),
  html(
    "p",
    {},
    "Click or tap one or two cards of your hand. Those with a ✓ can go on. Then press the yellow button that names your move. ",
    "A wrong choice costs nothing, and the table says why it is wrong. Hint shows the best move, and how many points of your chance of the match the others cost. Beside each is the champion’s first guess.",
  ),
  html(
    "p",
    {},
    "If there is a grunt button, press it once or twice before you make your move. Otherwise the grunting is done for you.",
  ),
  html(
    "p",
    {},
    "By keyboard: the arrows go through your hand, Space chooses a card, Tab goes to the buttons, and Esc puts the cards back.",
  ),
);
