// This browser's open matches, and the form for a new one. The server checks the form.

import { ask, asSentence, attempt, Refusal, remember } from "zwijn/api.js";
import { button, html, select, show } from "zwijn/dom.js";
import { rulesDialog, setRules } from "zwijn/rules.js";
import { drawCards, nameCard } from "zwijn/table.js";

const TABLE_SIZES = ["2", "3", "4", "5", "6"];
/** @type {Card[]} */
const SHOWN = ["farmer", 3, 5, 8, "lucky", "boar"];
const PERSON = "person";

/** @type {(values: string[]) => [string, string][]} */
const asOptions = (values) => values.map((value) => [value, value]);

/** @type {(place: HTMLElement) => Promise<void>} */
async function listMatches(place) {
  /** @type {string[]} */
  const keys = remember("matches") ?? [];
  /** @type {(State | null)[]} */
  const states = await Promise.all(keys.map((key) => ask(`tables/${key}`).catch(() => null)));
  const lines = states.flatMap((state, index) => {
    if (!state) return [];
    const { seats, round, rounds } = state.table;
    const stage = state.phase === "over" ? "Over" : `Round ${round} of ${rounds}`;
    const words = `${stage}: ${seats.map((seat) => `${seat.name} (${seat.score})`).join(", ")}`;
    return html("li", {}, html("a", { href: `#table/${keys[index]}` }, words));
  });
  show(place, html("h2", {}, "Your open matches"), html("ul", {}, ...lines));
  place.hidden = lines.length === 0;
}

/** @type {(screen: PageScreen, offer: Offer) => void} */
export function showSetup(screen, offer) {
  /** @type {Map<string, HTMLInputElement | HTMLSelectElement>} */
  const fields = new Map();
  /** @type {(name: string, label: string, field: HTMLInputElement | HTMLSelectElement) => HTMLElement} */
  function line(name, label, field) {
    fields.set(name, field);
    return html("label", { class: "field", "data-field": name }, html("span", {}, label), field);
  }
  /** @type {(name: string) => HTMLInputElement} */
  const input = (name) =>
    html("input", { type: typeof offer.game[name] === "boolean" ? "checkbox" : "number" });

  /** @type {[string, string][]} */
  const agents = offer.agents.map((name, number) => [String(number), name]);
  const size = line("players", "Players", select(asOptions(TABLE_SIZES), ""));
  const seats = [
    line("seat0", "You, or an agent to watch", select([[PERSON, "you"], ...agents], PERSON)),
    ...TABLE_SIZES.map((_, n) => line(`seat${n + 1}`, `Opponent ${n + 1}`, select(agents, "0"))),
  ];
  const houseRules = html(
    "details",
    {},
    html("summary", {}, "House rules"),
    ...offer.options.map(({ name, label, choices }) =>
      line(name, label, choices ? select(asOptions(choices), "") : input(name)),
    ),
    html("h2", { "data-field": "deck" }, "Cards in the deck"),
    html(
      "div",
      { class: "deck" },
      ...offer.cards.map((card) => line(String(card), nameCard(card), input(String(card)))),
    ),
    button("Reset these", () => change({ ...offer.game, players: read().players ?? 2 })),
  );
  const mistake = html("p", { class: "refused", role: "alert" });
  const strangers = html("div", { role: "status" });
  const memory = `form ${JSON.stringify([offer.agents, offer.game])}`; // other flags, another form

  /** @type {() => Values} */
  const read = () =>
    Object.fromEntries(
      [...fields].map(([name, field]) => [
        name,
        field instanceof HTMLInputElement && field.type === "checkbox"
          ? field.checked
          : field.value,
      ]),
    );

  function chosen() {
    const values = read();
    return {
      seats: seats
        .slice(0, Number(values.players))
        .map((_, seat) =>
          values[`seat${seat}`] === PERSON ? null : Number(values[`seat${seat}`]),
        ),
      options: {
        ...Object.fromEntries(offer.options.map(({ name }) => [name, values[name]])),
        deck: Object.fromEntries(offer.cards.map((card) => [card, values[card]])),
      },
    };
  }

  /**
   * Send the form. A mistake in it is shown beside its field.
   * @type {(path: string, take: (answer: any) => void) => Promise<void>}
   */
  const submit = (path, take) =>
    attempt(screen, async () => {
      try {
        take(await ask(path, chosen(), { signal: screen.signal }));
        mistake.remove();
      } catch (error) {
        if (!(error instanceof Refusal && error.field)) throw error;
        mistake.textContent = asSentence(error.message);
        houseRules.open = true;
        houseRules.querySelector(`[data-field="${error.field}"]`)?.after(mistake);
        mistake.scrollIntoView({ block: "center" });
      }
    });

  /** @param {Values} values */
  function change(values) {
    for (const [name, value] of Object.entries(values)) {
      Object.assign(
        fields.get(name) ?? {},
        typeof value === "boolean" ? { checked: value } : { value },
      );
    }
    const now = remember(memory, read());
    seats.forEach((seat, number) => {
      seat.hidden = number >= Number(now.players);
    });
    submit("form", (answer) => {
      setRules(answer.rules);
      /** @type {{note: string, game: Values}[]} */
      const notes = answer.strangers;
      /** @type {(game: Values) => HTMLElement} */
      const use = (game) => button("Use its own game", () => change(game), { class: "link" });
      show(strangers, ...notes.map(({ note, game }) => html("p", {}, `${note} `, use(game))));
    });
  }

  const go = html("button", { class: "go" }, "Start the match");
  const form = html(
    "form",
    { class: "panel setup", novalidate: true },
    drawCards(SHOWN),
    html(
      "p",
      {},
      "Be the first to get rid of your cards, by matching, adding and subtracting. New to the game? ",
      button("Read how to play.", () => rulesDialog.showModal(), { class: "link" }),
    ),
    size,
    ...seats,
    houseRules,
    strangers,
    go,
  );
  form.addEventListener("change", () => change({}));
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    go.disabled = true;
    await submit("tables", ({ key }) => location.assign(`#table/${key}`));
    go.disabled = false;
  });
  const open = html("section", { class: "panel setup open", hidden: true });
  show(screen.main, open, form);
  change({ ...offer.game, ...remember(memory) });
  houseRules.open = Object.entries(offer.game).some(
    ([name, value]) => name !== "players" && String(value) !== String(read()[name]),
  );
  listMatches(open);
}
