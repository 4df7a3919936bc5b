// A review in words. A change in a chance is in points: hundredths of the match.

import { html } from "zwijn/dom.js";
import { drawCards, drawColumns } from "zwijn/table.js";

const NOTABLE_LUCK = 0.03;
const FEW_ROUNDS = 2;

/** @type {(share: number) => string} */
export const points = (share) => (100 * share).toFixed(1);

/** @type {(share: number) => string} */
const signed = (share) => (share < -0.0005 ? points(share) : `+${points(Math.abs(share))}`);

/** @type {(numbers: (number | undefined)[]) => number} */
const sum = (numbers) => numbers.reduce((/** @type {number} */ total, n) => total + (n ?? 0), 0);

/**
 * A few characters, for the list of moves.
 * @type {(move: ReviewedMove) => string}
 */
export function tagMove(move) {
  const luck = move.luck_from === "draw" ? (move.luck[move.seat] ?? 0) : 0;
  const tags = [
    move.is_mistake && `mistake -${points(move.loss)}`,
    Math.abs(luck) >= NOTABLE_LUCK && `${luck > 0 ? "lucky" : "unlucky"} ${signed(luck)}`,
  ];
  return tags.filter(Boolean).join(", ");
}

/**
 * The move that was played, with the better one beside it.
 * @type {(move: LegalMove, judged: ReviewedMove | undefined) => HTMLElement}
 */
export function drawVerdict(move, judged) {
  /** @type {(kind: string, title: string, shown: LegalMove) => HTMLElement} */
  const side = (kind, title, { cards, words }) =>
    html("div", { class: kind }, drawCards(cards), html("span", {}, html("b", {}, title), words));
  const luck =
    judged?.luck_from === "draw" && ` Its luck: ${signed(judged.luck[judged.seat] ?? 0)}.`;
  const cost = judged && `${points(judged.loss)} ± ${points(judged.error)} points`;
  const fault = judged?.is_mistake ? `A mistake, which cost ${cost}.` : `It may have cost ${cost}.`;
  return html(
    "div",
    { class: "sides" },
    side("played", "Played: ", move),
    judged?.better && side("better", judged.is_mistake ? "Better: " : "Perhaps: ", judged.better),
    judged && html("p", {}, judged.better ? fault : "No better move was found.", luck),
  );
}

/**
 * An open hand, in which the cards of those two moves are marked.
 * @type {(hand: Card[], played: LegalMove, better: LegalMove | null | undefined) => HTMLElement}
 */
export function drawMarkedHand(hand, played, better) {
  const element = drawCards(hand);
  for (const [kind, move] of Object.entries({ played, better })) {
    for (const card of move?.cards ?? []) {
      element.querySelector(`[data-card="${card}"]:not(.${kind})`)?.classList.add(kind);
    }
  }
  return element;
}

/** @type {(review: Review, replay: Replay, seat: number) => HTMLElement} */
export function drawSummary(review, { names, house_rules, inherited }, seat) {
  const deals = [
    review.first_deal_luck,
    ...review.moves.filter((move) => move.luck_from === "deal").map((move) => move.luck),
  ];
  const rounds = deals.map((deal, index) => {
    const moves = review.moves.filter((move) => move.round === index + 1);
    return [
      String(index + 1),
      signed(deal[seat] ?? 0),
      signed(sum(moves.map((move) => (move.luck_from === "draw" ? move.luck[seat] : 0)))),
      points(sum(moves.map((move) => (move.seat === seat ? move.loss : 0)))),
    ];
  });
  const totals = review.players.map(({ loss, mistakes, luck }, number) => [
    names[number] ?? "",
    String(review.scores[number]),
    signed(luck),
    points(loss),
    String(mistakes),
  ]);
  const notes = [
    "Luck and loss are in percentage points of the chance of the match. A move is judged only on what its player could know.",
    deals.length <= FEW_ROUNDS &&
      "One or two rounds say little about skill, so look at more matches.",
    inherited ? `These sums include the ${inherited} moves from before you took over.` : null,
    house_rules,
  ];
  return html(
    "section",
    { class: "panel summary" },
    html("h2", {}, `Luck and skill: ${names[seat]}`),
    drawColumns(["round", "luck of the deal", "luck of the draws", "loss by moves"], rounds),
    html("h2", {}, "The whole match"),
    drawColumns(["player", "score", "luck", "total loss", "mistakes"], totals),
    ...notes.map((note) => note && html("p", { class: "note" }, note)),
  );
}
