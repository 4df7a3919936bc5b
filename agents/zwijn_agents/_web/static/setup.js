// The form for a new match. The server checks it.

import { ask, attempt } from "zwijn/api.js";
import { button, html, select, show } from "zwijn/dom.js";
import { rulesDialog, setRules } from "zwijn/rules.js";
import { drawCard, nameCard } from "zwijn/table.js";

const TABLE_SIZES = ["2", "3", "4", "5", "6"];
/** @type {Card[]} */
const SHOWN = ["farmer", 3, 5, 8, "lucky", "boar"];
const PERSON = "person";

/** @type {(label: string, field: HTMLElement) => HTMLElement} */
const line = (label, field) => html("label", { class: "field" }, html("span", {}, label), field);

/** @type {(values: string[]) => [string, string][]} */
const asOptions = (values) => values.map((value) => [value, value]);

/** @param {Offer["options"][number]} option */
function optionField({ value, choices }) {
  if (choices) return select(asOptions(choices), String(value));
  return html(
    "input",
    typeof value === "boolean" ? { type: "checkbox", checked: value } : { type: "number", value },
  );
}

/** @type {(field: HTMLInputElement | HTMLSelectElement) => string | boolean} */
const readField = (field) =>
  field instanceof HTMLInputElement && field.type === "checkbox" ? field.checked : field.value;

/** @type {(screen: PageScreen, offer: Offer) => void} */
export function showSetup(screen, offer) {
  /** @type {[string, string][]} */
  const agents = offer.agents.map((name, number) => [String(number), name]);
  const first = select([[PERSON, "you"], ...agents], PERSON);
  const seats = [first, ...TABLE_SIZES.map(() => select(agents, "0"))];
  const seatLines = seats.map((seat, number) =>
    line(number ? `Player ${number + 1}` : "Player 1: you, or an agent to watch", seat),
  );
  const size = select(asOptions(TABLE_SIZES), String(offer.players), showSeats);
  const options = offer.options.map((option) => ({ ...option, field: optionField(option) }));
  const deck = offer.deck.map(([card, value]) => ({
    card,
    field: html("input", { type: "number", value }),
  }));

  function showSeats() {
    seatLines.forEach((seat, number) => {
      seat.hidden = number >= Number(size.value);
    });
  }

  function chosen() {
    return {
      seats: seats
        .slice(0, Number(size.value))
        .map(({ value }) => (value === PERSON ? null : Number(value))),
      options: {
        ...Object.fromEntries(options.map(({ name, field }) => [name, readField(field)])),
        deck: deck.map(({ card, field }) => `${card}=${field.value}`).join(","),
      },
    };
  }

  async function start() {
    const { key } = await ask("tables", chosen());
    location.assign(`#table/${key}`);
  }

  const go = html("button", { class: "go" }, "Start the match");
  const form = html(
    "form",
    { class: "panel setup" },
    html("div", { class: "cards" }, ...SHOWN.map((card) => drawCard(card))),
    html(
      "p",
      {},
      "Be the first to get rid of your cards, by matching, adding and subtracting. New to the game? ",
      button("Read how to play.", () => rulesDialog.showModal(), { class: "link" }),
    ),
    line("Players", size),
    ...seatLines,
    html(
      "details",
      {},
      html("summary", {}, "House rules"),
      ...options.map(({ label, field }) => line(label, field)),
      html("h2", {}, "Cards in the deck"),
      html("div", { class: "deck" }, ...deck.map(({ card, field }) => line(nameCard(card), field))),
      html(
        "p",
        { class: "note" },
        "A trained agent may play worse under rules that it never trained with.",
      ),
    ),
    go,
  );
  form.addEventListener("change", () =>
    attempt(screen, async () => setRules((await ask("rules", chosen())).rules)),
  );
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    go.disabled = true;
    await attempt(screen, start);
    go.disabled = false;
  });
  showSeats();
  show(screen.main, form);
}
