// Stepping through a match as one seat's story, with its review once there is one.

import { button, html, select, show } from "zwijn/dom.js";
import { drawGraph } from "zwijn/graph.js";
import { setRules } from "zwijn/rules.js";
import { drawResult, drawTable } from "zwijn/table.js";
import { drawMarkedHand, drawSummary, drawVerdict, points, tagMove } from "zwijn/verdicts.js";

const MILLISECONDS_A_STEP = 1000;

/** @type {(replay: Replay) => number} the person's seat, or else the one that did worst */
function chooseSeat({ names, steps }) {
  const scores = steps.at(-1)?.table.seats.map((seat) => seat.score) ?? [];
  return names.includes("you") ? names.indexOf("you") : scores.indexOf(Math.max(...scores));
}

export class Viewer {
  #step = 0;
  #timer = 0;
  /** @type {Review | null} */
  #review = null;
  /** @type {ReturnType<typeof drawGraph> | null} */
  #graph = null;
  /** @type {ReviewedMove[]} the seat's, the costliest first */
  #mistakes = [];
  /** @type {HTMLElement[]} */
  #lines = [];
  #hasMoved; // then the review leaves the step alone when it comes
  #replay;
  #address;
  #seat;
  #playOn;

  #table = html("div", { class: "place" });
  #verdict = html("div", { class: "verdict", "aria-live": "polite" });
  #actions = html("div", { class: "controls" });
  #graphPlace = html("div", { class: "chances" });
  #mistakeList = html("section", { class: "panel mistakes", hidden: true });
  #summaryPlace = html("div");
  #list = html("ol", { class: "moves", tabindex: 0, "aria-label": "Moves" });
  #slider = html("input", { type: "range", min: 0, value: 0, "aria-label": "Step" });
  #playButton = button("Play", () => (this.#timer ? this.#pause() : this.#play()));
  #allHands = html("input", { type: "checkbox", checked: true });
  options = html("div", { class: "panel row options" });
  progress = html("progress", { value: 0 });

  /**
   * The page's fragment is kept as `address`, the seat and the step. `place` has those two to start.
   * @param {Replay} replay
   * @param {string} address
   * @param {string[]} place
   * @param {(made: number, seat: number) => unknown} [playOn]
   */
  constructor(replay, address, [seat = "", step = ""], playOn) {
    this.#replay = replay;
    this.#address = address;
    this.#playOn = playOn;
    this.#seat = seat in replay.names || seat === "watch" ? Number(seat) || 0 : chooseSeat(replay);
    this.#hasMoved = step !== "" || seat === "watch";
    this.#slider.max = String(replay.steps.length - 1);
    this.#slider.addEventListener("input", () => this.#goTo(this.#slider.valueAsNumber));
    this.#allHands.addEventListener("change", () => this.#draw(this.#step));
    this.progress.max = replay.moves.length || 1;
    setRules(replay.rules);
    const seats = select(
      replay.names.map((name, number) => [String(number), name]),
      String(this.#seat),
      (chosen) => {
        this.#seat = Number(chosen);
        this.#hasMoved = false;
        this.#describe();
      },
    );
    this.options.append(
      html("label", {}, "Review of ", seats),
      html("label", {}, this.#allHands, " Show all hands"),
    );
    const steps = html(
      "div",
      { class: "steps" },
      button("◀", () => this.#goTo(this.#step - 1), { "aria-label": "Back" }),
      this.#playButton,
      button("▶", () => this.#goTo(this.#step + 1), { "aria-label": "Next" }),
      this.#slider,
    );
    show(
      this.#graphPlace,
      html("label", { class: "panel" }, "Reviewing every move ", this.progress),
    );
    this.element = html(
      "div",
      { class: "viewer" },
      html("section", { class: "panel guide" }, steps, this.#verdict, this.#actions),
      this.#table,
      this.#graphPlace,
      this.options,
      html(
        "div",
        { class: "details" },
        this.#mistakeList,
        this.#summaryPlace,
        html("section", { class: "panel" }, html("h2", {}, "Moves"), this.#list),
      ),
    );
    this.#step = Number(step) || 0;
    this.#describe();
    if (seat === "watch") this.#play();
  }

  /** @param {Review} review */
  addReview(review) {
    this.#review = review;
    this.#describe();
  }

  /**
   * Left and right always step, also in a list, which keeps up and down.
   * @param {KeyboardEvent} event
   */
  onKey(event) {
    const step = { ArrowLeft: this.#step - 1, ArrowRight: this.#step + 1 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.#goTo(step);
  }

  /** @param {number} step */
  #goTo(step) {
    this.#hasMoved = true;
    this.#pause();
    this.#draw(step);
  }

  /**
   * For a click that may be far from the table.
   * @param {number} made
   */
  #reveal(made) {
    this.#goTo(this.#replay.moves[made]?.step ?? this.#replay.steps.length);
    scrollTo({ top: 0 });
  }

  #play() {
    const last = this.#replay.steps.length - 1;
    this.#goTo(this.#step === last ? 0 : this.#step);
    this.#playButton.textContent = "Pause";
    this.#timer = setInterval(() => {
      if (this.#step === last || !this.element.isConnected) this.#pause();
      else this.#draw(this.#step + 1);
    }, MILLISECONDS_A_STEP);
  }

  #pause() {
    clearInterval(this.#timer);
    this.#timer = 0;
    this.#playButton.textContent = "Play";
  }

  /** All that depends on the review and the seat, and not on the step. */
  #describe() {
    const [review, seat, { moves, names, inherited = 0 }] = [
      this.#review,
      this.#seat,
      this.#replay,
    ];
    this.#lines = moves.map((move, made) => {
      const judged = review?.moves[made];
      const line = html(
        "li",
        {
          class: judged?.is_mistake && "mistake",
          "data-round": move.round !== moves[made - 1]?.round && move.round,
        },
        html("span", {}, String(made + 1)),
        html("span", {}, `${names[move.seat]}: ${move.words}`),
        html("b", {}, judged && tagMove(judged)),
      );
      line.addEventListener("click", () => this.#reveal(made));
      return line;
    });
    show(this.#list, ...this.#lines);
    if (review) {
      const own = review.moves.slice(inherited).filter((move) => move.seat === seat);
      const costly = own.filter((move) => move.better);
      costly.sort((a, b) => Number(b.is_mistake) - Number(a.is_mistake) || b.loss - a.loss);
      this.#mistakes = costly.filter((move) => move.is_mistake);
      this.#graph = drawGraph(this.#replay, review, seat, (made) => this.#reveal(made));
      show(this.#graphPlace, this.#graph.element);
      show(this.#summaryPlace, drawSummary(review, this.#replay, seat));
      this.#listMistakes();
      if (!this.#hasMoved) this.#step = moves[((costly[0] ?? own[0])?.number ?? 1) - 1]?.step ?? 0;
    }
    this.#draw(this.#step);
  }

  #listMistakes() {
    const name = this.#replay.names[this.#seat];
    const lines = this.#mistakes.map(({ number, loss }) => {
      const words = this.#replay.moves[number - 1]?.words;
      const label = `Move ${number}: ${words} (${points(loss)} points lost)`;
      return html(
        "li",
        {},
        button(label, () => this.#reveal(number - 1), { class: "link" }),
      );
    });
    const title = lines.length ? `Mistakes: ${name}` : `No move was a clear mistake: ${name}`;
    show(this.#mistakeList, html("h2", {}, title), lines.length > 0 && html("ol", {}, ...lines));
    this.#mistakeList.hidden = false;
  }

  /** @param {number} wanted */
  #draw(wanted) {
    const { steps, moves, names, rounds, inherited = 0 } = this.#replay;
    this.#step = Math.min(Math.max(wanted, 0), steps.length - 1);
    const now = steps[this.#step];
    if (!now) return;
    const { made, table, result } = now;
    const move = result ? undefined : moves[made];
    const judged = move && this.#review?.moves[made];

    const seats = table.seats.map((seat, number) =>
      this.#allHands.checked || number === this.#seat ? seat : { ...seat, hand: null },
    );
    const hand = move && seats[move.seat]?.hand;
    const marked = hand ? { [move.seat]: drawMarkedHand(hand, move, judged?.better) } : {};
    show(
      this.#table,
      result
        ? drawResult(result, table, rounds)
        : drawTable({ ...table, seats }, this.#seat, marked),
    );

    const rank = judged ? this.#mistakes.indexOf(judged) : -1;
    const ending = result ? `The end of round ${result.round}` : "The match was left here";
    const who = made < inherited ? "before you took over" : move && names[move.seat];
    const told = move ? `Move ${made + 1} of ${moves.length}, ${who}` : ending;
    const ranking = rank >= 0 && ` · mistake ${rank + 1} of ${this.#mistakes.length}`;
    show(this.#verdict, html("strong", {}, told, ranking), move && drawVerdict(move, judged));
    const next = this.#mistakes[(rank + 1) % this.#mistakes.length];
    const mover = result ? null : table.to_move;
    show(
      this.#actions,
      button(
        this.#review && !next ? `No mistakes by ${names[this.#seat]}` : "Next mistake",
        () => next && this.#reveal(next.number - 1),
        { disabled: !next, "data-key": "mistake" },
      ),
      this.#playOn &&
        button(
          (mover ?? this.#seat) === this.#seat ? "Play on from here" : "Play on in that seat",
          () => mover !== null && this.#playOn?.(made, mover),
          { disabled: mover === null, class: "go" },
        ),
    );

    this.#list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const line = this.#lines[made];
    line?.setAttribute("aria-current", "step");
    this.#list.scrollTop =
      (line?.offsetTop ?? this.#list.scrollHeight) - this.#list.clientHeight / 2;
    this.#slider.value = String(this.#step);
    this.#graph?.mark(made);
    const step = this.#hasMoved || this.#review ? this.#step : "";
    history.replaceState(null, "", `#${this.#address}${this.#seat}/${step}`);
  }
}
