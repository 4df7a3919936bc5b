// Each seat's chance of the match, move by move.

import { html, svg } from "zwijn/dom.js";

// A line differs by its dashes too, for those who cannot tell the colours apart.
const DASHES = ["", "9 4", "2 3", "12 3 2 3", "5 5", "16 6"];

/** @type {(seat: number, points: string) => SVGElement} */
function line(seat, points) {
  return svg("polyline", { class: `line-${seat}`, points, "stroke-dasharray": DASHES[seat] });
}

/**
 * Both `mark`, which moves its cursor, and `goTo`, which a click calls, count the moves made.
 * @param {Replay} replay
 * @param {Review} review
 * @param {number} own the seat whose line and mistakes stand out
 * @param {(step: number) => void} goTo
 */
export function drawGraph(replay, review, own, goTo) {
  const chances = [...review.moves.map((move) => move.win_chances), review.final_chances];
  /** @type {(step: number) => number} */
  const across = (step) => (100 * step) / Math.max(review.moves.length, 1);
  /** @type {(step: number, seat: number) => number} */
  const down = (step, seat) => 100 * (1 - (chances[step]?.[seat] ?? 0));

  const lines = replay.names.map((_, seat) =>
    line(seat, chances.map((_, step) => `${across(step)},${down(step, seat)}`).join(" ")),
  );
  lines[own]?.classList.add("own");
  const rounds = replay.moves.flatMap(({ round }, step) =>
    round === replay.moves[step - 1]?.round
      ? []
      : html("span", { class: "round", style: `left: ${across(step)}%` }, String(round)),
  );
  const mistakes = review.moves.flatMap(({ is_mistake, seat }, step) => {
    const style = `left: ${across(step)}%; top: ${down(step, seat)}%`;
    return is_mistake && seat === own ? html("span", { class: "cross", style }, "×") : [];
  });
  const cursor = html("span", { class: "cursor" });
  const plot = html(
    "div",
    { class: "plot", role: "img", "aria-label": "Each player's chance of the match, by move" },
    ...rounds,
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, ...lines),
    ...mistakes,
    cursor,
  );
  plot.addEventListener("click", ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    goTo(Math.round(((clientX - left) / width) * review.moves.length));
  });

  const shares = replay.names.map(() => html("b"));
  const legend = replay.names.map((name, seat) =>
    html(
      "li",
      {},
      svg("svg", { viewBox: "0 0 40 8" }, line(seat, "0,4 40,4")),
      `${name} `,
      shares[seat],
    ),
  );
  const element = html(
    "section",
    { class: "panel graph" },
    html("h2", {}, "Chance of the match, by round"),
    html("div", { class: "axis" }, ...["100%", "50%", "0%"].map((text) => html("span", {}, text))),
    plot,
    html("ul", {}, ...legend, html("li", {}, "× a mistake")),
  );
  /** @param {number} step */
  function mark(step) {
    cursor.style.left = `${across(step)}%`;
    shares.forEach((share, seat) => {
      share.textContent = `${Math.round(100 - down(step, seat))}%`;
    });
  }
  return { element, mark };
}
