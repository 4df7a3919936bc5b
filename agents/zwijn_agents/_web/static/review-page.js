// The file that `zwijn review --html` writes.

import { banner, html, onKeys, pageData } from "zwijn/dom.js";
import { rulesButton, rulesDialog } from "zwijn/rules.js";
import { Viewer } from "zwijn/viewer.js";

/** @type {{replay: Replay, review: Review}} */
const { replay, review } = pageData();
const viewer = new Viewer(replay, "", location.hash.slice(1).split("/"));
document.title = `Review: ${replay.names.join(", ")}`;
document.body.append(
  banner(html("nav", {}, rulesButton)),
  html("main", {}, viewer.element),
  rulesDialog,
);
viewer.addReview(review);
onKeys((event) => viewer.onKey(event));
