// Records: opening a file of them, viewing one with its review, and saving one.

import { ask, attempt, Refusal, send } from "zwijn/api.js";
import { button, html, select, show } from "zwijn/dom.js";
import { Viewer } from "zwijn/viewer.js";

/** @type {(record: MatchRecord) => HTMLElement} */
export function saveButton(record) {
  return button("Save the record", () => {
    const href = URL.createObjectURL(new Blob([`${JSON.stringify(record)}\n`]));
    html("a", { href, download: "match.jsonl" }).click();
  });
}

/**
 * The server sends a line for each move that it has judged, and then the review.
 * @type {(record: MatchRecord, progress: HTMLProgressElement, signal: AbortSignal) => Promise<Review>}
 */
async function fetchReview(record, progress, signal) {
  const { body } = await send("review", { record }, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (let part = await reader?.read(); part?.value; part = await reader?.read()) {
    const lines = (unread + part.value).split("\n");
    unread = lines.pop() ?? "";
    for (const { done, review } of lines.map((line) => JSON.parse(line))) {
      if (review) return review;
      progress.value = done;
    }
  }
  throw new Refusal("the review broke off", 500);
}

/** @type {(screen: PageScreen, record: MatchRecord, plays?: boolean) => Promise<void>} */
export async function showRecord(screen, record, plays = false) {
  const { main, signal } = screen;
  await attempt(screen, async () => {
    const viewer = new Viewer(await ask("replay", { record }, { signal }));
    const progress = html("progress", { max: record.actions.length || 1, value: 0 });
    const busy = html("label", {}, "Reviewing every move ", progress);
    show(main, html("div", { class: "row next" }, saveButton(record), busy), viewer.element);
    document.addEventListener("keydown", (event) => viewer.onKey(event), { signal });
    if (plays) viewer.play();
    viewer.addReview(await fetchReview(record, progress, signal));
    busy.remove();
  });
}

/** @type {(screen: PageScreen, offer: Offer) => void} */
export function showFiles(screen, offer) {
  const input = html("input", { type: "file" });
  const [choice, main] = [html("div"), html("div")];
  let viewing = new AbortController();

  /** @param {MatchRecord | undefined} record */
  function view(record) {
    viewing.abort();
    viewing = new AbortController();
    show(main);
    if (record)
      showRecord({ main, signal: AbortSignal.any([screen.signal, viewing.signal]) }, record);
  }

  /** @param {File} file */
  async function open(file) {
    if (file.size > offer.upload_limit) throw new Refusal(offer.too_large, 413);
    /** @type {Upload} */
    const { matches, notes } = await ask("records", file, { signal: screen.signal });
    /** @type {[string, string][]} */
    const options = matches.map(({ number, record }, place) => {
      const scores = record.players.map((name, seat) => `${name} ${record.scores[seat]}`);
      return [String(place), `${number}: ${scores.join(", ")}${record.over ? "" : " (left)"}`];
    });
    const list = select(options, "0", (place) => view(matches[Number(place)]?.record));
    show(
      choice,
      html("p", {}, html("label", {}, "Match ", list)),
      ...notes.map((note) => html("p", { class: "note" }, note)),
    );
    view(matches[0]?.record);
  }

  input.addEventListener("change", () => {
    const file = input.files?.[0];
    if (file) attempt(screen, () => open(file));
  });
  const label = html(
    "label",
    {},
    "A file of records, as --record writes or this page saves: ",
    input,
  );
  show(screen.main, html("section", { class: "panel" }, label, choice), main);
}
