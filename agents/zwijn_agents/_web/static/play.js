// An open match. The server holds it, so a reload or another tab only has to ask for its state.

import { ask, attempt, Refusal, remember } from "zwijn/api.js";
import { button, html, onKeys, select, show } from "zwijn/dom.js";
import { saveButton } from "zwijn/records.js";
import { setRules } from "zwijn/rules.js";
import { drawResult, drawTable } from "zwijn/table.js";
import { onceButton, Turn } from "zwijn/turn.js";

/** @type {[string, string][]} milliseconds before an agent's move */
const PACES = [
  ["2500", "slow"],
  ["1200", "steady"],
  ["500", "quick"],
  ["0", "at once"],
];
const CONFLICT = 409;
const MOST_LISTED = 20;
const BEHIND = "Another tab had moved on, so nothing was done. This one has caught up.";

/** @type {(error: unknown) => boolean} another tab was first */
const isBehind = (error) => error instanceof Refusal && error.status === CONFLICT;

export class OpenMatch {
  /** @type {State | null} */
  #state = null;
  /** @type {Turn | null} */
  #turn = null;
  /** @type {MatchRecord | null} */
  #record = null;
  #isBusy = false;
  #wasBehind = false; // is said until the person next acts
  #timer = 0;
  #stage = html("div", { class: "stage" });
  #notice = html(
    "p",
    { class: "notice", role: "alert", hidden: true },
    BEHIND,
    button("Close", () => {
      this.#wasBehind = false;
      this.#draw();
    }),
  );
  #log = html("ol", { class: "log", tabindex: 0, "aria-label": "What happened" });
  #spoken = html("p", { class: "unseen", "aria-live": "polite" });
  #pace = select(PACES, sessionStorage.getItem("pace") ?? "1200", (pace) =>
    sessionStorage.setItem("pace", pace),
  );
  #screen;
  #key;

  /** @param {PageScreen} screen @param {string} key */
  constructor(screen, key) {
    remember("matches", [...new Set([key, ...(remember("matches") ?? [])])].slice(0, MOST_LISTED));
    this.#screen = screen;
    this.#key = key;
    const { signal } = screen;
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    onKeys((event) => this.#turn?.onKey(event), signal);
    const side = html(
      "section",
      { class: "panel story" },
      html("h2", {}, "What happened"),
      this.#log,
      this.#spoken,
      html(
        "div",
        { class: "row" },
        html("label", {}, "Pace ", this.#pace),
        button("Leave the match", () => this.#leave()),
      ),
    );
    show(screen.main, html("div", { class: "match" }, this.#notice, this.#stage, side));
  }

  get #path() {
    return `tables/${this.#key}`;
  }

  /**
   * Ask for a change, or with no `change` only for the state.
   * @param {"move" | "advance"} [change]
   * @param {object} [details]
   */
  async request(change, details) {
    if (this.#isBusy) return;
    this.#isBusy = true;
    clearTimeout(this.#timer);
    const isPersons = change !== undefined && this.#state?.phase !== "agent";
    if (isPersons) this.#wasBehind = false;
    const init = { signal: this.#screen.signal };
    const look = () => ask(this.#path, undefined, init);
    const work = async () => {
      const body = { version: this.#state?.version, ...details };
      /** @type {State} */
      const state = await (change ? ask(`${this.#path}/${change}`, body, init) : look()).catch(
        (error) => {
          if (!isBehind(error)) throw error;
          this.#wasBehind ||= isPersons;
          return look();
        },
      );
      if (state.phase === "over") this.#record = await ask(`${this.#path}/record`, undefined, init);
      this.#take(state);
    };
    await attempt(this.#screen, work, () => this.request());
    this.#isBusy = false;
  }

  /**
   * A question on the table that is shown. If another tab has moved on, this one catches up.
   * @param {string} what @param {object} details @param {(answer: any) => void} take
   */
  #askAbout(what, details, take) {
    const body = { version: this.#state?.version, ...details };
    attempt(this.#screen, () =>
      ask(`${this.#path}/${what}`, body).then(take, (error) => {
        if (isBehind(error)) return this.#catchUp();
        throw error;
      }),
    );
  }

  #catchUp() {
    this.#wasBehind = true;
    return this.request();
  }

  /** @param {State} state */
  #take(state) {
    const hadFocus =
      this.#stage.contains(document.activeElement) || document.activeElement === document.body;
    this.#state = state;
    this.#turn = new Turn(state, {
      ask: (what, details, take) => this.#askAbout(what, details, take),
      redraw: () => this.#draw(),
      move: (action, grunts) => this.request("move", { action, grunts }),
    });
    setRules(state.rules);
    if (!state.has_person && this.#record) {
      location.replace(`#review/${this.#key}/watch`);
      return;
    }
    this.#draw();
    show(this.#log, ...state.log.map((line) => html("li", {}, line)));
    this.#log.scrollTop = this.#log.scrollHeight;
    this.#spoken.textContent = state.log.at(-1) ?? "";
    if (hadFocus) this.#focus();
    if (state.phase === "agent") {
      this.#timer = setTimeout(
        () => this.request("advance"),
        state.has_person ? Number(this.#pace.value) : 0,
      );
    }
  }

  #focus() {
    // A result's heading, and not its button, which a second Enter would press.
    const first = [".result h2", ".go", '.hand [tabindex="0"]:enabled']
      .map((selector) => this.#stage.querySelector(selector))
      .find(Boolean);
    if (first instanceof HTMLElement) first.focus({ preventScroll: true });
  }

  #draw() {
    const [state, turn, record] = [this.#state, this.#turn, this.#record];
    if (!state || !turn) return;
    this.#notice.hidden = !this.#wasBehind;
    if (!state.has_person) {
      const note =
        "The agents are playing. You will see the match from its start, with their hands open.";
      show(this.#stage, drawTable(state.table, 0), html("p", { class: "panel next" }, note));
    } else if (state.result) {
      const next = record
        ? [
            onceButton("Review the match", () => location.assign(`#review/${this.#key}`), {
              class: "go",
            }),
            saveButton(record),
          ]
        : [onceButton("Go on", () => this.request("advance"), { class: "go" })];
      show(
        this.#stage,
        drawResult(state.result, state.table, state.rounds),
        html("div", { class: "panel next" }, html("div", { class: "controls" }, ...next)),
      );
    } else {
      const hadFocus = this.#stage.contains(document.activeElement);
      show(this.#stage, drawTable(state.table, 0, { 0: turn.drawHand() }), turn.drawPanel());
      if (hadFocus && document.activeElement === document.body) this.#focus();
    }
  }

  #leave() {
    if (
      !confirm(
        this.#record
          ? "Leave? Save the record first, to keep it."
          : "Leave this match? It cannot be resumed.",
      )
    )
      return;
    attempt(this.#screen, async () => {
      await ask(this.#path, undefined, { method: "DELETE" });
      location.assign("#");
    });
  }
}
