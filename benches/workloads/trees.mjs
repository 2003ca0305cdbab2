// Trees on Node: edits an immutable document tree, keeps recent versions for undo, and now and
// then saves the document as JSON and loads it again.
//
// Usage: node trees.mjs [PERCENT], where PERCENT (1 to 100) shrinks the run.

import assert from "node:assert/strict";

const LEAVES = 200_000;
const FAN_OUT = 8;
const SAVES = 4;
const EDITS_PER_SAVE = 40_000;
const UNDO_LEVELS = 20_000;

let state = 1;

/** A repeatable number in [0, bound), from a linear congruential generator. */
function randomBelow(bound) {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * bound);
}

function leaf(revision) {
  return { revision, text: `paragraph, revision ${revision}` };
}

function build(leaves) {
  if (leaves === 1) return leaf(0);
  const length = Math.min(FAN_OUT, leaves);
  return { children: Array.from({ length }, (_, i) => build(Math.floor((leaves + i) / length))) };
}

/** A version with one random leaf revised. It shares all but the path to that leaf. */
function edit(node) {
  if (!node.children) return leaf(node.revision + 1);
  const children = [...node.children];
  const at = randomBelow(children.length);
  children[at] = edit(children[at]);
  return { children };
}

function revisions(node) {
  return node.children?.reduce((sum, child) => sum + revisions(child), 0) ?? node.revision;
}

const percent = Number(process.argv[2] ?? 100);
assert(Number.isInteger(percent) && percent >= 1 && percent <= 100, "PERCENT is 1 to 100");
const scaled = (full) => (full / 100) * percent;

const history = new Array(scaled(UNDO_LEVELS));
let document = build(scaled(LEAVES));
let edits = 0;
for (let save = 0; save < SAVES; save++) {
  for (let i = 0; i < scaled(EDITS_PER_SAVE); i++) {
    history[edits++ % history.length] = document;
    document = edit(document);
  }
  document = JSON.parse(JSON.stringify(document));
  assert.equal(revisions(document), edits);
  assert.equal(revisions(history[edits % history.length]), edits - history.length);
}
console.log(`node: ${edits} edits saved`);
