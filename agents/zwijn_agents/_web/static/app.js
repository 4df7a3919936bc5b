// The page of `zwijn serve`. The address's fragment says what it shows, so a reload goes on there.

import { ask, attempt, trouble } from "zwijn/api.js";
import { banner, button, html, pageData, show } from "zwijn/dom.js";
import { OpenMatch } from "zwijn/play.js";
import { showFiles, showRecord } from "zwijn/records.js";
import { rulesDialog, setRules } from "zwijn/rules.js";
import { showSetup } from "zwijn/setup.js";

/** @type {Offer} */
const offer = pageData();
const main = html("main");
const back = html("a", { hidden: true }, "Your match");
let shown = new AbortController();

function route() {
  shown.abort();
  shown = new AbortController();
  const screen = { main, signal: shown.signal };
  const [, kind, key] = location.hash.match(/^#(table|review)\/([\w-]+)$/) ?? [];
  if (key) back.href = `#table/${key}`;
  if (location.hash === "#left") back.removeAttribute("href");
  back.hidden = kind === "table" || !back.href;
  show(trouble);
  show(main);
  setRules(offer.rules);
  if (key && kind === "table") new OpenMatch(screen, key).request();
  else if (key) attempt(screen, async () => showRecord(screen, await ask(`tables/${key}/record`)));
  else if (location.hash === "#records") showFiles(screen, offer);
  else showSetup(screen, offer);
}

const links = html(
  "nav",
  { class: "row" },
  back,
  html("a", { href: "#" }, "New match"),
  html("a", { href: "#records" }, "Records"),
  button("Rules", () => rulesDialog.showModal()),
);
document.body.append(banner(links), trouble, main, rulesDialog);
addEventListener("hashchange", route);
route();
