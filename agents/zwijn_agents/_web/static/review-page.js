// The file that `zwijn review --html` writes.

import { banner, html, pageData } from "zwijn/dom.js";
import { Viewer } from "zwijn/viewer.js";

/** @type {{replay: Replay, review: Review}} */
const { replay, review } = pageData();
const viewer = new Viewer(replay);
viewer.addReview(review);
document.title = `Review: ${replay.names.join(", ")}`;
document.body.append(banner(), html("main", {}, viewer.element));
document.addEventListener("keydown", (event) => viewer.onKey(event));
