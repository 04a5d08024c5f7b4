// Keeps the page in step with the view and with the store.

import { get, latest } from "./api.js";
import { byId, element } from "./dom.js";
import { exportAfter, showCommand } from "./export.js";
import { showChosenItems, showCohortsFile, showFilters } from "./filters.js";
import { counted, whole } from "./numbers.js";
import { learnNames } from "./patterns.js";
import { markAnswer, markNoAnswer, setStore } from "./plot.js";
import { loadSelection } from "./selection.js";
import { setCounting } from "./support.js";
import { markSelection, showRows, showRowsError, showWaiting } from "./table.js";
import { kind, onChange, question, view } from "./view.js";

const POLL_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 3000;

let store = null;
let asked = {};

const askRows = latest(
  "rows",
  byId("results"),
  (answer, sent) => {
    if (answer.view !== kind()) return;
    learnNames(answer.names);
    showChosenItems();
    showRows(answer, sent);
    markAnswer(answer, sent === question());
    showCommand(answer.command);
  },
  (error, sent) => sent === question() && showNoAnswer(error),
);

function showNoAnswer(error) {
  showRowsError(error);
  markNoAnswer();
  showCommand(null);
}

const askCondensed = latest(
  "condensed",
  byId("condensed"),
  ({ closed, maximal }) => {
    byId("condensed").textContent = ` (${store.closed ? "" : `${whole(closed)} closed, `}${whole(maximal)} maximal)`;
  },
  () => (byId("condensed").textContent = ""),
);

function load() {
  const wanted = { kind: kind(), rows: question(), pattern: view.get("pattern") };
  const searches = ["contrast", "summary"].includes(kind());
  wanted.mine = searches && wanted.rows.split("&").filter((part) => !part.startsWith("page=")).join();
  // A search can take long. Another view or search must neither show its rows nor wait for them.
  const interrupt = wanted.kind !== asked.kind || wanted.mine !== asked.mine;
  if (interrupt) {
    showWaiting();
    showCommand(null);
  }
  if (wanted.rows !== asked.rows) exportAfter(askRows(wanted.rows, { interrupt }));
  if (wanted.pattern !== asked.pattern) loadSelection();
  asked = wanted;
  markSelection();
}

function showStore(overview) {
  store = overview;
  setCounting(store);
  const time = new Date(store.updated).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  document.title = `${store.store} – parspade`;
  byId("store").textContent = store.store;
  const patterns = counted(store.patterns, store.closed ? "closed pattern" : "pattern");
  byId("totals").textContent = `${counted(store.customers, store.occurrences ? "stream" : "customer")} · ${patterns}`;
  byId("condensed").textContent = "";
  byId("constraints").hidden = !store.constraints.length;
  byId("constraints").replaceChildren(
    "Mined with",
    ...store.constraints.flatMap((option) => [" ", element("code", {}, option)]),
  );
  byId("updated").textContent = `Updated ${time}`;
  byId("workspace").hidden = false;
  showCohortsFile(store.cohorts);
  setStore(store);
  asked = { kind: asked.kind, mine: asked.mine };
  load();
  askCondensed("");
}

async function followStore() {
  const trouble = byId("trouble");
  try {
    // Only this request has a time limit: it is quick whatever the store, where a query may not be.
    const { generation } = await get("generation", "", AbortSignal.timeout(PATIENCE_MILLISECONDS));
    // After trouble, the table may hold an error that no longer applies.
    if (generation !== store?.generation || !trouble.hidden) showStore(await get("overview"));
    trouble.hidden = true;
  } catch (error) {
    if (trouble.textContent !== error.message) trouble.textContent = error.message;
    trouble.hidden = false;
    if (byId("results").ariaBusy === "true") showNoAnswer(error);
  }
  setTimeout(followStore, POLL_MILLISECONDS);
}

onChange(showFilters);
onChange(load);
showFilters();
followStore();
