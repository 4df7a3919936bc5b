// The table, for play and for the viewer.

import { figure, html } from "zwijn/dom.js";

const CARD_NAMES = { farmer: "farmer", boar: "boar", lucky: "lucky pig", dung: "dung heap" };

/** @type {(card: Card) => string} */
export function nameCard(card) {
  return typeof card === "number" ? `pig ${card}` : CARD_NAMES[card];
}

/**
 * A lucky pig that is laid stands for a value.
 * @type {(card: Card, standsFor?: number) => HTMLElement}
 */
export function drawCard(card, standsFor) {
  const number = typeof card === "number" ? card : standsFor;
  const name = typeof card === "number" ? "pig" : card;
  const label = nameCard(card) + (standsFor ? ` as ${standsFor}` : "");
  return html(
    "span",
    { class: "card", "data-card": card, role: "img", "aria-label": label, title: label },
    number
      ? html("b", {}, String(number))
      : html("i", {}, figure(card === "lucky" ? "clover" : name)),
    figure(name),
  );
}

function drawBack() {
  return html("span", { class: "card back" }, figure("snout"));
}

/** @type {(cards: Card[]) => HTMLElement} */
export function drawCards(cards) {
  return html("span", { class: "cards" }, ...cards.map((card) => drawCard(card)));
}

/** @type {(seat: Seat) => HTMLElement} */
function drawHand(seat) {
  if (seat.hand) return drawCards(seat.hand);
  const cards = Array.from({ length: seat.size }, (_, place) =>
    place < seat.size - seat.known_dung ? drawBack() : drawCard("dung"),
  );
  return html("div", { class: "fan" }, ...cards);
}

/** @type {(seat: Seat, toMove: boolean, hand?: HTMLElement) => HTMLElement} */
function drawSeat(seat, toMove, hand = drawHand(seat)) {
  return html(
    "section",
    { class: toMove ? "seat to-move" : "seat" },
    html(
      "div",
      { class: "plate" },
      seat.has_won && figure("crown"),
      html("h2", {}, toMove && "▶ ", seat.name),
      html("span", {}, html("b", {}, String(seat.size)), seat.size === 1 ? " card" : " cards"),
      html("span", {}, "score ", html("b", {}, String(seat.score))),
    ),
    hand,
    html(
      "p",
      { class: "latest" },
      seat.grunt && html("span", { class: "oink" }, seat.grunt),
      seat.latest,
    ),
  );
}

/** @type {(table: Table) => HTMLElement} */
function drawMiddle(table) {
  const [draw, discard, specials] = table.piles;
  const { above, headline, below, figure: picture } = table.news;
  /** @type {(kind: string, card: HTMLElement | null, caption: string) => HTMLElement} */
  const pile = (kind, card, caption) =>
    html("div", { class: `pile ${kind}` }, card ?? html("span", { class: "card empty" }), caption);
  const top = table.top_is_lucky ? drawCard("lucky", table.top) : drawCard(table.top);
  return html(
    "div",
    { class: "middle" },
    html("div", { class: "sign" }, figure("pig"), `Round ${table.round} of ${table.rounds}`),
    pile("draw", draw ? drawBack() : null, `draw ${draw}`),
    pile("top", top, `discard ${discard}`),
    pile(
      "specials",
      table.pending ? drawCard(table.pending) : specials ? drawBack() : null,
      `specials ${specials}`,
    ),
    html(
      "div",
      { class: "board" },
      html("span", {}, above),
      html("strong", {}, picture && figure(picture), headline),
      html("em", {}, below),
    ),
  );
}

/**
 * With seat `own` at the bottom, and the others above it in the order of play.
 * @type {(table: Table, own: number, hands?: Record<number, HTMLElement>) => HTMLElement}
 */
export function drawTable(table, own, hands = {}) {
  const seats = table.seats.map((seat, number) =>
    drawSeat(seat, number === table.to_move, hands[number]),
  );
  const others = html("div", { class: "others" }, ...seats.slice(own + 1), ...seats.slice(0, own));
  return html(
    "div",
    { class: "table", "data-seats": seats.length },
    others,
    drawMiddle(table),
    seats[own],
  );
}

/** @type {(header: string[], rows: (string | Node)[][]) => HTMLElement} */
export function drawColumns(header, rows) {
  return html(
    "table",
    {},
    html("tr", {}, ...header.map((title) => html("th", { scope: "col" }, title))),
    ...rows.map((row) => html("tr", {}, ...row.map((cell) => html("td", {}, cell)))),
  );
}

/**
 * How a round ended. `table` is the one after it, and `rounds` has the points of every round.
 * @type {(result: RoundResult, table: Table, rounds: number[][]) => HTMLElement}
 */
export function drawResult(result, table, rounds) {
  const winners = table.seats.filter((seat) => seat.has_won).map((seat) => seat.name);
  /** @type {(cells: (number: number) => (string | Node)[]) => (string | Node)[][]} */
  const rows = (cells) =>
    table.seats.map((seat, number) => [
      html("span", {}, seat.has_won && figure("crown"), seat.name),
      ...cells(number),
      html("b", {}, String(seat.score)),
    ]);
  const round = [
    html("h2", { tabindex: -1 }, `Round ${result.round} is over`),
    html("p", {}, `${result.reason}.`, result.last_move && ` The last move: ${result.last_move}.`),
    drawColumns(
      ["player", "cards left", "points", "score"],
      rows((number) => [drawCards(result.hands[number] ?? []), String(result.points[number])]),
    ),
  ];
  const match = winners.length > 0 && [
    html("h2", { tabindex: -1 }, `The match is over: ${winners.join(" and ")} won`),
    drawColumns(
      ["round", ...rounds.map((_, number) => String(number + 1)), "score"],
      rows((number) => rounds.map((points) => String(points[number]))),
    ),
  ];
  return html(
    "section",
    { class: "result", tabindex: 0, "aria-label": "Result" },
    match && html("div", {}, ...match),
    html("div", {}, ...round),
  );
}
