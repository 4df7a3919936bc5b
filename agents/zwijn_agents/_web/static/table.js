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

/** @type {(seat: Seat) => HTMLElement} */
function drawHand(seat) {
  if (seat.hand) return html("div", { class: "cards" }, ...seat.hand.map((card) => drawCard(card)));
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
      html("h3", { title: seat.name }, toMove && "▶ ", seat.name),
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
 * @type {(table: Table, own: number, hand?: HTMLElement) => HTMLElement}
 */
export function drawTable(table, own, hand) {
  const seats = table.seats.map((seat, number) =>
    drawSeat(seat, number === table.to_move, number === own ? hand : undefined),
  );
  const others = html("div", { class: "others" }, ...seats.slice(own + 1), ...seats.slice(0, own));
  return html("div", { class: "table" }, others, drawMiddle(table), seats[own]);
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
 * A round's points. `table` is the one after it.
 * @type {(result: RoundResult, table: Table) => HTMLElement}
 */
export function drawResult(result, table) {
  const winners = table.seats.filter((seat) => seat.has_won).map((seat) => seat.name);
  const rows = table.seats.map((seat, number) => [
    html("span", {}, seat.has_won && figure("crown"), seat.name),
    String(result.points[number]),
    String(seat.score),
  ]);
  return html(
    "section",
    { class: "result" },
    html("h2", {}, winners.length ? "The match is over" : `Round ${result.round} is over`),
    html("p", {}, `The last move: ${result.last_move}.`),
    drawColumns(["player", "penalty points", "score"], rows),
    winners.length > 0 &&
      html("h2", {}, `${winners.length > 1 ? "Winners" : "Winner"}: ${winners.join(" and ")}`),
  );
}
