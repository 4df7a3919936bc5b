// Records: opening a file of them, viewing one with its review, playing on from it, and saving it.

import { ask, attempt, Refusal, send } from "zwijn/api.js";
import { button, html, onKeys, select, show } from "zwijn/dom.js";
import { drawColumns } from "zwijn/table.js";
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

/**
 * `address` and `place` are the viewer's.
 * @type {(screen: PageScreen, offer: Offer, record: MatchRecord, address: string, place: string[], more: {inherited?: number, back?: Node}) => Promise<void>}
 */
async function showRecord(screen, offer, record, address, place, { inherited, back }) {
  const { main, signal } = screen;
  const opponent = select(
    [
      ["", "the same players"],
      ...offer.agents.map(/** @returns {[string, string]} */ (name, n) => [String(n), name]),
    ],
    "",
  );
  /** @type {(made: number, seat: number) => unknown} */
  const playOn = (made, seat) =>
    attempt(screen, async () => {
      const chosen = opponent.value ? Number(opponent.value) : null;
      const { key } = await ask("play-on", { record, made, seat, opponent: chosen });
      location.assign(`#table/${key}`);
    });
  const replay = { ...(await ask("replay", { record }, { signal })), inherited };
  const viewer = new Viewer(replay, address, place, playOn);
  viewer.options.append(
    html("label", {}, "Play on against ", opponent),
    saveButton(record),
    back ?? "",
  );
  show(main, viewer.element);
  onKeys((event) => viewer.onKey(event), signal);
  viewer.addReview(await fetchReview(record, viewer.progress, signal));
}

/** @type {(screen: PageScreen, offer: Offer, key: string, place: string[]) => void} */
export function showPlayed(screen, offer, key, place) {
  attempt(screen, async () => {
    const [record, { inherited }] = [await ask(`tables/${key}/record`), await ask(`tables/${key}`)];
    return showRecord(screen, offer, record, `review/${key}/`, place, { inherited });
  });
}

/** @type {(upload: Upload, key: string) => HTMLElement} */
function drawList({ name, players, matches, notes }, key) {
  /** @type {{player: string, outcome: string}} */
  const filter = JSON.parse(sessionStorage.getItem(key) ?? '{"player": "", "outcome": ""}');
  const list = html("div", { class: "matches" });

  function draw() {
    sessionStorage.setItem(key, JSON.stringify(filter));
    outcomes.disabled = !filter.player;
    const rows = matches.flatMap(({ number, names, record }) => {
      const won = record.scores.map((score) => record.over && score === Math.min(...record.scores));
      const found = record.players.findIndex((each, seat) => {
        const outcome = won[seat] ? "won" : record.over ? "lost" : "left";
        return each === filter.player && outcome === (filter.outcome || outcome);
      });
      if (filter.player && found < 0) return [];
      const href = `#records/${key}/${number}/${found < 0 ? "" : found}`;
      const winners = names.filter((_, seat) => won[seat]).join(" and ") || "not finished";
      const scores = names.map((each, seat) => `${each}: ${record.scores[seat]}`).join(", ");
      return [[html("a", { href }, `Match ${number}`), winners, scores]];
    });
    const count = html("p", { role: "status" }, `${rows.length} of ${matches.length} matches`);
    show(list, count, drawColumns(["match", "winner", "scores"], rows));
  }

  /** @type {(what: "player" | "outcome", any: string, labels: Record<string, string>) => HTMLSelectElement} */
  const choice = (what, any, labels) =>
    select([["", any], ...Object.entries(labels)], filter[what], (value) => {
      filter[what] = value;
      draw();
    });
  const outcomes = choice("outcome", "won or lost", { won: "won", lost: "lost" });
  draw();
  return html(
    "section",
    { class: "panel" },
    html("h2", {}, name),
    ...notes.map((note) => html("p", { class: "note" }, note)),
    html(
      "div",
      { class: "row" },
      html("label", {}, "Player ", choice("player", "anybody", players)),
      html("label", {}, "Outcome ", outcomes),
    ),
    list,
  );
}

/**
 * The server keeps the file under its `key`. The `place` starts with a match's number.
 * @type {(screen: PageScreen, offer: Offer, key: string | undefined, place: string[]) => void}
 */
export function showFiles(screen, offer, key, [number, ...place]) {
  const { main, signal } = screen;
  const input = html("input", { type: "file" });
  const label = "A file of records, as --record writes or this page saves: ";
  const picker = html("section", { class: "panel" }, html("label", {}, label, input));

  /** @param {File} file */
  async function upload(file) {
    history.replaceState(null, "", "#records");
    show(main, picker);
    if (file.size > offer.upload_limit) throw new Refusal(offer.too_large, 413);
    const sent = await ask(`files?name=${encodeURIComponent(file.name)}`, file, { signal });
    location.assign(`#records/${sent.key}`);
  }

  input.addEventListener("change", () => {
    const file = input.files?.[0];
    input.value = ""; // or choosing the same file again would be no change
    if (file) attempt(screen, () => upload(file));
  });
  show(main, picker);
  if (!key) return;
  attempt(screen, async () => {
    /** @type {Upload} */
    const file = await ask(`files/${key}`, undefined, { signal });
    const match = file.matches.find((each) => String(each.number) === number);
    if (!match) return show(main, picker, drawList(file, key));
    const back = html("a", { href: `#records/${key}` }, `All matches of ${file.name}`);
    return showRecord(screen, offer, match.record, `records/${key}/${number}/`, place, { back });
  });
}
