// The controls that edit the view. Each input is named after its parameter.

import { byId } from "./dom.js";
import { createPicker } from "./picker.js";
import { change, kind, resetFilters, view } from "./view.js";

const inputs = document.querySelectorAll("#filters input[name], #min-support");
const pickers = [...document.querySelectorAll(".picker")].map(createPicker);

let typing = null; // a box whose text isn't in the view yet, which a change from elsewhere must not erase

for (const input of inputs) {
  input.addEventListener("input", () => (typing = input));
  input.addEventListener("blur", () => (typing = null));
  input.addEventListener("change", () => {
    typing = null;
    change({ [input.name]: input.type === "checkbox" && !input.checked ? "" : input.value.trim() });
  });
}
byId("reset").addEventListener("click", () => {
  for (const picker of pickers) picker.clearSearch();
  resetFilters();
});

export function showFilters(changed = {}) {
  for (const input of inputs) {
    const value = view.get(input.name) ?? "";
    if (input.type === "radio" || input.type === "checkbox") input.checked = input.value === value;
    else if (input !== typing || input.name in changed) input.value = value;
  }
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(kind());
  }
  showChosenItems();
}

export function showCohortsFile(file) {
  byId("by-cohort").hidden = !file && !view.has("by_cohort");
  byId("cohorts-file").textContent = file ? `With no outcome, the cohorts of ${file} are compared.` : "";
}

export const showChosenItems = () => pickers.forEach((picker) => picker.showChosen());
