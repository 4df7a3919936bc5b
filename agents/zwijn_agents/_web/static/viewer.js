// Stepping through a match, with its review if there is one. Step n is the table after n moves.

import { button, html, select, show } from "zwijn/dom.js";
import { drawGraph } from "zwijn/graph.js";
import { drawResult, drawTable } from "zwijn/table.js";
import { drawSummary, judgeMove, tagMove } from "zwijn/verdicts.js";

const MILLISECONDS_A_MOVE = 1000;
const UNPREPARED = "The judge never trained under these house rules, so it may be less exact.";

export class Viewer {
  #step = 0;
  #seat = -1; // whose hand alone is open, or -1 for all
  #timer = 0;
  /** @type {Review | null} */
  #review = null;
  /** @type {ReturnType<typeof drawGraph> | null} */
  #graph = null;
  /** @type {HTMLElement[]} */
  #lines = [];

  #replay;
  #table = html("div");
  #verdict = html("div", { class: "verdict", "aria-live": "polite" });
  #graphPlace = html("div");
  #summaryPlace = html("div");
  #list = html("ol", { class: "moves" });
  #slider = html("input", { type: "range", min: 0, value: 0, "aria-label": "Move" });
  #playButton = button("Play", () => (this.#timer ? this.pause() : this.play()));
  #mistakeButton = button("Next mistake", () => this.#nextMistake(), { hidden: true });

  /** @param {Replay} replay */
  constructor(replay) {
    this.#replay = replay;
    this.#slider.max = String(replay.moves.length);
    this.#slider.addEventListener("input", () => this.goTo(this.#slider.valueAsNumber));
    const rules = replay.house_rules && html("p", { class: "note" }, replay.house_rules);
    this.element = html(
      "div",
      { class: "columns viewer" },
      html(
        "div",
        {},
        html("section", { class: "panel" }, this.#controls(), this.#slider, this.#verdict),
        this.#table,
        rules,
        this.#summaryPlace,
      ),
      html(
        "div",
        {},
        this.#graphPlace,
        html("section", { class: "panel" }, html("h2", {}, "Moves"), this.#list),
      ),
    );
    this.#listMoves();
  }

  /** @param {Review} review */
  addReview(review) {
    /** @type {(step: number) => void} */
    const goTo = (step) => this.#reveal(step);
    this.#review = review;
    this.#graph = drawGraph(this.#replay, review, goTo);
    show(this.#graphPlace, this.#graph.element);
    const caution = this.#replay.house_rules && html("p", { class: "note" }, UNPREPARED);
    show(this.#summaryPlace, drawSummary(review, this.#replay.names, goTo), caution);
    this.#mistakeButton.hidden = review.key_moves.length === 0;
    this.#listMoves();
  }

  /** @param {number} step */
  goTo(step) {
    this.pause();
    this.#draw(step);
  }

  play() {
    if (this.#step === this.#replay.moves.length) this.#draw(0);
    this.#playButton.textContent = "Pause";
    this.#timer = setInterval(() => {
      this.#draw(this.#step + 1);
      if (this.#step === this.#replay.moves.length || !this.element.isConnected) this.pause();
    }, MILLISECONDS_A_MOVE);
  }

  pause() {
    clearInterval(this.#timer);
    this.#timer = 0;
    this.#playButton.textContent = "Play";
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const isField =
      event.target instanceof HTMLInputElement || event.target instanceof HTMLSelectElement;
    const step = { ArrowLeft: this.#step - 1, ArrowRight: this.#step + 1 }[event.key];
    if (step === undefined || isField || event.altKey || event.metaKey) return;
    event.preventDefault();
    this.goTo(step);
  }

  /**
   * For a click that may be far from the verdict.
   * @param {number} step
   */
  #reveal(step) {
    this.goTo(step);
    this.#verdict.parentElement?.scrollIntoView({ block: "nearest" });
  }

  #controls() {
    /** @type {[string, string][]} */
    const seats = this.#replay.names.map((name, seat) => [String(seat), `the hand of ${name}`]);
    const hands = select([["-1", "all hands"], ...seats], "-1", (seat) => {
      this.#seat = Number(seat);
      this.#draw(this.#step);
    });
    return html(
      "div",
      { class: "row" },
      button("Start", () => this.goTo(0)),
      button("◀ Back", () => this.goTo(this.#step - 1)),
      this.#playButton,
      button("Next ▶", () => this.goTo(this.#step + 1)),
      button("End", () => this.goTo(Number.POSITIVE_INFINITY)),
      this.#mistakeButton,
      html("label", {}, "Show ", hands),
    );
  }

  #nextMistake() {
    const mistakes = this.#review?.moves.filter((move) => move.is_mistake) ?? [];
    const next = mistakes.find((move) => move.number - 1 > this.#step) ?? mistakes[0];
    if (next) this.goTo(next.number - 1);
  }

  #listMoves() {
    const { moves, names } = this.#replay;
    this.#lines = moves.map(({ seat, round, words }, step) => {
      const judged = this.#review?.moves[step];
      const line = html(
        "li",
        {
          class: judged?.is_mistake && "mistake",
          "data-round": round !== moves[step - 1]?.round && round,
        },
        html("span", {}, String(step + 1)),
        html("span", {}, `${names[seat]}: ${words}`),
        html("b", {}, judged && tagMove(judged)),
      );
      line.addEventListener("click", () => this.#reveal(step));
      return line;
    });
    show(this.#list, ...this.#lines);
    this.#draw(this.#step);
  }

  /** @param {number} wanted */
  #draw(wanted) {
    const { steps, moves, names } = this.#replay;
    const step = Math.min(Math.max(wanted, 0), moves.length);
    const [now, move, judged] = [steps[step], moves[step], this.#review?.moves[step]];
    if (!now) return;
    const seats = now.table.seats.map((seat, number) =>
      this.#seat < 0 || number === this.#seat ? seat : { ...seat, hand: null },
    );
    const table = drawTable({ ...now.table, seats }, Math.max(this.#seat, 0));
    show(this.#table, now.result && drawResult(now.result, now.table), table);
    const ending = now.table.to_move === null ? "The match is over." : "The match was left here.";
    const told = move
      ? `Move ${step + 1} of ${moves.length}, ${names[move.seat]}: ${move.words}`
      : ending;
    show(
      this.#verdict,
      html("strong", {}, told),
      judged && html("p", {}, judgeMove(judged, names)),
    );

    this.#lines[this.#step]?.removeAttribute("aria-current");
    const line = this.#lines[step];
    line?.setAttribute("aria-current", "step");
    this.#list.scrollTop =
      (line?.offsetTop ?? this.#list.scrollHeight) - this.#list.clientHeight / 2;
    this.#slider.value = String(step);
    this.#graph?.mark(step);
    this.#step = step;
  }
}
