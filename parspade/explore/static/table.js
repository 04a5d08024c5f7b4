// The paged table of patterns or rules, with its empty and error states.

import { UNFINISHED } from "./api.js";
import { columnsOf, LAYOUTS } from "./columns.js";
import { byId, element } from "./dom.js";
import { counted } from "./numbers.js";
import { showPager } from "./pager.js";
import { change, view } from "./view.js";

const table = byId("table");
const body = table.tBodies[0];
let shown = null; // the question that the rows answer

export function showRows(answer, question) {
  const { count, rows } = answer;
  const layout = LAYOUTS[answer.view];
  const focused = table.contains(document.activeElement) && document.activeElement.id;
  byId("count").textContent = layout.title?.(answer) ?? counted(count, layout.noun);
  showPager(answer);
  showRemarks(answer);
  byId("empty").textContent = answer.advice;
  table.className = answer.view;
  table.tHead.replaceChildren(drawHeadings(layout));
  body.replaceChildren(...rows.map((row, place) => drawRow(row, place, answer)));
  // An update of the store answers the same question again, and leaves the reader in place.
  if (question !== shown) byId("scroller").scrollTop = 0;
  shown = question;
  showOnly(count ? "table" : "empty");
  markSelection();
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

export function showRowsError({ status, message }) {
  if (status === UNFINISHED) showInstead("Nothing chosen", "empty", message);
  else showInstead("No answer", "error", message);
}

export const showWaiting = () => showInstead("Working…", "empty", "");

function showInstead(heading, state, message) {
  byId("count").textContent = heading;
  byId(state).textContent = message;
  showRemarks({});
  body.replaceChildren();
  showOnly(state);
}

function showRemarks({ notices = [], summary = [] }) {
  for (const [id, lines] of Object.entries({ notices, summary })) {
    byId(id).replaceChildren(...lines.map((line) => element("li", {}, line)));
  }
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
  for (const button of body.querySelectorAll("button")) button.tabIndex = current.contains(button) ? 0 : -1;
}

function drawHeadings(layout) {
  const { noun, sortable } = layout;
  const sort = view.get("sort") ?? "confidence";
  const measures = columnsOf(layout).map(([name]) => {
    if (!sortable) return element("th", { class: "number" }, name);
    const click = () => change({ sort: name === "confidence" ? "" : name });
    const button = element("button", { id: `sort-${name}`, title: `Sort by ${name}`, click }, name);
    return element("th", { class: "number", "aria-sort": name === sort ? "descending" : "none" }, button);
  });
  return element("tr", {}, element("th", {}, noun), ...measures);
}

function drawRow(row, place, answer) {
  const layout = LAYOUTS[answer.view];
  const drawing = layout.draw(row, answer);
  const cells = columnsOf(layout).map(([, cell]) => element("td", { class: "number" }, ...[cell(row, answer)].flat()));
  if (layout.inert) return element("tr", {}, element("td", {}, ...drawing), ...cells);
  return element(
    "tr",
    { "data-pattern": row.text, click: () => open(row.text, layout.opens) },
    element("td", {}, element("button", { id: `row-${place}` }, ...drawing)),
    ...cells,
  );
}

// `other` is a view that shows the pattern in the place of this one.
function open(pattern, other) {
  change(other ? { view: other, pattern } : { pattern });
  if (other) byId("count").focus();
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
