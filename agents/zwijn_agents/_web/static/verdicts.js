// A review in words. A change in a chance is in points: hundredths of the match.

import { button, html } from "zwijn/dom.js";
import { drawColumns } from "zwijn/table.js";

const NOTABLE_LUCK = 0.03;

/** @type {(share: number) => string} */
const points = (share) => (100 * share).toFixed(1);

/** @type {(share: number) => string} */
const signed = (share) => (share < -0.0005 ? points(share) : `+${points(Math.abs(share))}`);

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

/** @type {(move: ReviewedMove, names: string[]) => string} */
export function judgeMove(move, names) {
  const cost = `${points(move.loss)} ± ${points(move.error)} points`;
  let verdict = "No better move was found.";
  if (move.is_mistake) verdict = `A mistake, which cost ${cost}. Better: ${move.best_words}.`;
  else if (move.best !== move.action) verdict = `Perhaps better, by ${cost}: ${move.best_words}.`;
  const luck = names.map((name, seat) => `${name} ${signed(move.luck[seat] ?? 0)}`).join(", ");
  const source = move.luck_from === "deal" ? "the next deal" : "the draw";
  return move.luck_from ? `${verdict} The luck of ${source}: ${luck}.` : verdict;
}

/** @type {(review: Review, names: string[], goTo: (step: number) => void) => HTMLElement} */
export function drawSummary(review, names, goTo) {
  const rows = review.players.map(({ loss, mistakes, luck }, seat) => [
    names[seat] ?? "",
    String(review.scores[seat]),
    points(loss),
    String(mistakes),
    signed(luck),
  ]);
  const keyMoves = review.key_moves.flatMap((number) => {
    const move = review.moves[number - 1];
    if (!move) return [];
    const label = `Move ${number}, ${names[move.seat]}: ${move.words} cost ${points(move.loss)}`;
    return html(
      "li",
      {},
      button(label, () => goTo(number - 1), { class: "link" }),
    );
  });
  return html(
    "section",
    { class: "panel summary" },
    html("h2", {}, "Skill and luck"),
    drawColumns(["player", "score", "total loss", "mistakes", "luck"], rows),
    html(
      "p",
      { class: "note" },
      "Loss and luck are in points of the chance of the match. A move is judged only on what its player could know.",
    ),
    html(
      "h2",
      {},
      keyMoves.length ? "The moves that mattered most" : "No move was a clear mistake",
    ),
    html("ul", {}, ...keyMoves),
  );
}
