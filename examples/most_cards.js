// A bot for `exec:node most_cards.js`. It lays as many cards as it can, and among those the highest.
const lines = require("node:readline").createInterface({ input: process.stdin });

function worth(move, table) {
  if (move.kind === "grunt") return move.grunts === table.hand.length ? 1 : 0;
  const points = move.cards.map((card) => (typeof card === "number" ? card : 10));
  return 100 * move.cards.length + points.reduce((sum, each) => sum + each, 0);
}

lines.on("line", (text) => {
  const table = JSON.parse(text);
  if (!table.legal) return; // the start of a match, or its result
  const best = table.moves.reduce((a, b) => (worth(b, table) > worth(a, table) ? b : a));
  console.log(best.action);
});
