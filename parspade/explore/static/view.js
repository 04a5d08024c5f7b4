// The current view. It lives in the URL, under the names of the command line's options.

const PATTERN_FILTERS = ["min_support", "only", "include", "exclude", "min_length", "max_length"];
const FILTERS = {
  patterns: PATTERN_FILTERS,
  rules: [...PATTERN_FILTERS, "then", "min_confidence", "min_lift", "sort"],
  contrast: [...PATTERN_FILTERS, "outcome", "cut_at", "alpha", "any_length", "all"],
  summary: ["max_gap", "max_window"],
  funnel: ["max_gap", "max_window", "without", "by_cohort"],
};
const listeners = [];

function fromAddress() {
  const parameters = new URLSearchParams(location.search);
  parameters.delete("token");
  return parameters;
}

export let view = fromAddress();

export const onChange = (listener) => listeners.push(listener);

const announce = (values = {}) => listeners.forEach((listener) => listener(values));

// A value is a string, a list of them, or "" for the default. A change that isn't `settled` is part
// of a drag or of typing, and gets no entry in the browser's history.
export function change(values, { settled = true } = {}) {
  for (const [name, value] of Object.entries(values)) {
    const wanted = [value].flat().filter(Boolean).map(String);
    if (JSON.stringify(wanted) === JSON.stringify(view.getAll(name))) continue;
    if (name !== "pattern" || kind() === "funnel") view.delete("page");
    view.delete(name);
    for (const each of wanted) view.append(name, each);
  }
  if (settled) settle();
  announce(values);
}

export function settle() {
  if (`${view}` !== `${fromAddress()}`) history.pushState(null, "", `${view}` ? `?${view}` : location.pathname);
}

export function resetFilters() {
  change(Object.fromEntries(Object.values(FILTERS).flat().map((name) => [name, ""])));
}

export const kind = () => view.get("view") || "patterns";

// The part of the view that decides the table's rows.
export function question() {
  const names = ["view", "page", ...(FILTERS[kind()] ?? []), ...(kind() === "funnel" ? ["pattern"] : [])];
  return new URLSearchParams([...view].filter(([name]) => names.includes(name))).toString();
}

addEventListener("popstate", () => {
  view = fromAddress();
  announce();
});
