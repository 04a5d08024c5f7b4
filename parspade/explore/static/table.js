// The paged table of patterns or rules, with its empty and error states.

import { byId, element } from "./dom.js";
import { counted, percent, twoPlaces, whole } from "./numbers.js";
import { drawPattern } from "./patterns.js";
import { showPager } from "./pager.js";
import { change, view } from "./view.js";

const COLUMNS = {
  patterns: { support: whole, frequency: percent, length: whole },
  rules: { support: whole, confidence: percent, lift: twoPlaces },
};

const table = byId("table");
const body = table.tBodies[0];
let shown = null; // the question that the rows answer

export function showRows(answer, question) {
  const { count, rows } = answer;
  const noun = answer.view === "rules" ? "rule" : "pattern";
  const focused = table.contains(document.activeElement) && document.activeElement.id;
  byId("count").textContent = counted(count, noun);
  showPager(answer);
  byId("notices").replaceChildren(...answer.notices.map((notice) => element("li", {}, notice)));
  byId("empty").textContent = answer.advice;
  table.tHead.replaceChildren(drawHeadings(answer.view));
  body.replaceChildren(...rows.map((row, place) => drawRow(row, place, COLUMNS[answer.view])));
  // An update of the store answers the same question again, and leaves the reader in place.
  if (question !== shown) byId("scroller").scrollTop = 0;
  shown = question;
  showOnly(count ? "table" : "empty");
  markSelection();
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export const showRowsError = (error) => showInstead("No answer", "error", error.message);

export const showWaiting = () => showInstead("Working…", "empty", "");

function showInstead(heading, state, message) {
  byId("count").textContent = heading;
  byId(state).textContent = message;
  byId("notices").replaceChildren();
  body.replaceChildren();
  showOnly(state);
}

export function markSelection() {
  for (const row of body.rows) row.ariaCurrent = row.dataset.pattern === view.get("pattern");
  makeTabStop(body.querySelector("[aria-current=true]") ?? body.rows[0]);
}

export const focusTable = () => body.querySelector("[tabindex='0']")?.focus();

function showOnly(state) {
  for (const id of ["table", "empty", "error"]) byId(id).hidden = id !== state;
  byId("pager").hidden = state !== "table";
}

// Tab enters and leaves the table in one step, and the arrow keys move inside it.
function makeTabStop(current) {
  for (const row of body.rows) row.querySelector("button").tabIndex = row === current ? 0 : -1;
}

function drawHeadings(kind) {
  const sort = view.get("sort") ?? "confidence";
  const measures = Object.keys(COLUMNS[kind]).map((name) => {
    if (kind === "patterns") return element("th", { class: "number" }, name);
    const click = () => change({ sort: name === "confidence" ? "" : name });
    const button = element("button", { id: `sort-${name}`, title: `Sort by ${name}`, click }, name);
    return element("th", { class: "number", "aria-sort": name === sort ? "descending" : "none" }, button);
  });
  return element("tr", {}, element("th", {}, kind === "rules" ? "rule" : "pattern"), ...measures);
}

function drawRow(row, place, columns) {
  const drawing = row.pattern
    ? drawPattern(row.pattern)
    : drawPattern([...row.antecedent, ...row.consequent], row.antecedent.length);
  return element(
    "tr",
    { "data-pattern": row.text, click: () => change({ pattern: row.text }) },
    element("td", {}, element("button", { id: `row-${place}` }, drawing)),
    ...Object.entries(columns).map(([name, format]) => element("td", { class: "number" }, format(row[name]))),
  );
}

body.addEventListener("keydown", (event) => {
  const row = event.target.closest("tr");
  const target = {
    ArrowDown: row.nextElementSibling,
    ArrowUp: row.previousElementSibling,
    Home: body.firstElementChild,
    End: body.lastElementChild,
  }[event.key];
  if (!target) return;
  event.preventDefault();
  makeTabStop(target);
  focusTable();
});
