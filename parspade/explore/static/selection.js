// The selected pattern: its neighbours in the lattice, and example customers.

import { latest } from "./api.js";
import { byId, element, meter } from "./dom.js";
import { counted, percent, whole } from "./numbers.js";
import { drawPattern, learnNames, nameOf } from "./patterns.js";
import { countsOccurrences, supportNoun } from "./support.js";
import { focusTable } from "./table.js";
import { change, kind, onChange, view } from "./view.js";

const FIRST_SHOWN = 4;

const panel = byId("selection");
const neighbours = byId("neighbours");
const customers = byId("customers");

let selected = null;
const expanded = new Set(); // the lists that are shown in full

const failIn = (region) => (error) =>
  region.replaceChildren(element("p", { class: "placeholder error", role: "alert" }, error.message));
const askNeighbours = latest("neighbours", neighbours, showNeighbours, failIn(neighbours));
const askCustomers = latest("customers", customers, showCustomers, failIn(customers));

export function loadSelection() {
  const pattern = view.get("pattern");
  panel.hidden = !pattern;
  // An update of the store loads the same pattern again, and leaves the reader in place.
  if (pattern !== selected) {
    if (!selected) neighbours.replaceChildren();
    customers.replaceChildren();
    expanded.clear();
    byId("details").scrollTop = 0;
  }
  selected = pattern;
  if (!pattern) return;
  askNeighbours({ pattern });
  askCustomers({ pattern });
}

function showNeighbours(answer) {
  learnNames(answer.names);
  const { support } = answer;
  const centre = element(
    "div",
    { id: "centre" },
    drawPattern(answer.pattern),
    element(
      "p",
      { class: "quiet" },
      support === null
        ? (answer.unmined.itself ?? "Not a frequent pattern of this store.")
        : counted(support, supportNoun()) + (countsOccurrences ? "" : `, ${percent(support / answer.customers)} of all`),
    ),
  );
  const worthShowing = (place) => answer[place].count || answer.unmined[place];
  neighbours.replaceChildren(
    drawGroup(answer, "before", "Comes before it"),
    centre,
    drawGroup(answer, "after", "Comes after it"),
    worthShowing("within") ? drawGroup(answer, "within", "Comes inside it") : "",
    worthShowing("shorter") ? drawGroup(answer, "shorter", "One item fewer") : "",
  );
}

// Words for where a neighbour's item is, if its group's title doesn't say.
function whereabouts(pattern, place, { item, event, alone }) {
  const repeats = (labels) => pattern.filter((other) => labels.every((label) => other.includes(label))).length > 1;
  if (place === "shorter") return repeats([item]) ? `left out of event ${event + 1}` : "left out";
  if (place !== "within") return "";
  const beside = alone ? event - 1 : event;
  const labels = pattern[beside];
  if (labels.length > 1 || repeats(labels)) return `${alone ? "after" : "in"} event ${beside + 1}`;
  return `${alone ? "after" : "with"} ${nameOf(labels[0])}`;
}

function drawGroup(answer, place, title) {
  const { count, links } = answer[place];
  const entries = links.map((link) => drawLink(link, whereabouts(answer.pattern, place, link), place, answer.support));
  const remark = answer.unmined[place] ?? (count ? "" : "Nothing frequent");
  const list = element("ul", {}, ...entries, remark && element("li", { class: "quiet none" }, remark));
  const heading = element("h3", {}, title);
  const cut = element("small", {}, count > links.length ? `first ${links.length} of ${whole(count)}` : "");
  const rest = expanded.has(place) ? [] : entries.slice(FIRST_SHOWN);
  for (const entry of rest) entry.remove();
  const click = () => {
    expanded.add(place);
    entries[FIRST_SHOWN - 1].after(...rest);
    more.replaceWith(cut);
    rest[0].firstChild.focus();
  };
  const more = element("button", { class: "more", click }, `${whole(count - FIRST_SHOWN)} more`);
  heading.append(rest.length ? more : cut);
  return element("section", { id: place }, heading, list);
}

function drawLink(link, where, place, selectedSupport) {
  const click = () => {
    byId("selection-title").focus();
    change({ pattern: link.text });
  };
  const button = element(
    "button",
    { "data-pattern": link.text, title: link.text, click },
    element("span", { class: "difference" }, drawPattern([[link.item]]), element("small", {}, where)),
    element("span", { class: "number support" }, whole(link.support)),
  );
  if (selectedSupport) {
    // The longer pattern's support over the shorter one's. Under a maximum gap, that can pass 100%.
    const share = place === "shorter" ? selectedSupport / link.support : link.support / selectedSupport;
    button.append(meter(share), element("span", { class: "number quiet" }, percent(share)));
  }
  return element("li", {}, button);
}

function showCustomers({ count, examples }) {
  const entries = examples.map(({ customer, times }) => {
    const moments = shorten(times).map((time) => element("span", {}, time));
    return element("li", {}, element("bdi", {}, customer), element("span", { class: "times quiet" }, ...moments));
  });
  const remark = count === null ? "These need the whole store, and this is only its lattice file." : "None";
  customers.replaceChildren(
    element("h3", {}, `Example ${supportNoun()}s`, element("small", {}, count ? `${entries.length} of ${whole(count)}` : "")),
    count ? element("ul", {}, ...entries) : element("p", { class: "quiet" }, remark),
  );
}

// Leaves out a date that repeats the one before it, and the clock if it is midnight throughout.
function shorten(times) {
  const parts = times.map((time) => time.split("T"));
  if (parts.every(([, clock]) => !clock || clock === "00:00:00")) return parts.map(([date]) => date);
  return parts.map(([date, clock], place) => (date === parts[place - 1]?.[0] ? clock : `${date} ${clock}`));
}

function deselect() {
  // In a funnel, the pattern is also the steps, which stay.
  if (kind() === "funnel") {
    if (panel.contains(document.activeElement)) byId("count").focus();
    panel.hidden = true;
    return;
  }
  focusTable();
  change({ pattern: "" });
}

// In a narrow window, the panel is below the table.
onChange(({ pattern }) => {
  if (kind() === "funnel") return;
  panel.hidden = !view.get("pattern");
  if (!pattern) return;
  panel.scrollIntoView();
  if (document.activeElement.getBoundingClientRect().top < 0) byId("selection-title").focus({ preventScroll: true });
});
byId("to-funnel").addEventListener("click", () => {
  change({ view: "funnel" });
  byId("count").focus();
});
byId("deselect").addEventListener("click", deselect);
addEventListener("keydown", (event) => event.key === "Escape" && !panel.hidden && deselect());
