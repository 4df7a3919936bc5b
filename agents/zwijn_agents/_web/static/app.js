// The page of `zwijn serve`. The address's fragment says what it shows, so a reload goes on there.

import { trouble } from "zwijn/api.js";
import { banner, html, pageData, show } from "zwijn/dom.js";
import { OpenMatch } from "zwijn/play.js";
import { showFiles, showPlayed } from "zwijn/records.js";
import { rulesButton, rulesDialog, setRules } from "zwijn/rules.js";
import { showSetup } from "zwijn/setup.js";

/** @type {Offer} */
const offer = pageData();
const main = html("main");
let shown = new AbortController();

function route() {
  shown.abort();
  shown = new AbortController();
  const screen = { main, signal: shown.signal };
  const [kind, key, ...place] = location.hash.slice(1).split("/");
  show(trouble);
  show(main);
  scrollTo({ top: 0 });
  setRules(offer.rules);
  if (key && kind === "table") new OpenMatch(screen, key).request();
  else if (key && kind === "review") showPlayed(screen, offer, key, place);
  else if (kind === "records") showFiles(screen, offer, key, place);
  else showSetup(screen, offer);
}

const links = html(
  "nav",
  { class: "row" },
  html("a", { href: "#" }, "New match"),
  html("a", { href: "#records" }, "Records"),
  rulesButton,
);
document.body.append(banner(links), trouble, main, rulesDialog);
addEventListener("hashchange", route);
route();
