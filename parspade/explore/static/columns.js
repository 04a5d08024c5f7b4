// What each view puts in the table: its rows' noun, their first cell, and their columns of numbers.

import { element, meter } from "./dom.js";
import { chance, counted, percent, points, spread, twoPlaces, whole } from "./numbers.js";
import { drawPattern } from "./patterns.js";
import { countsOccurrences } from "./support.js";

const support = (row) => whole(row.support);

const confidence = (row) =>
  countsOccurrences
    ? lines(percent(row.confidence), `${support(row)} of ${whole(row.antecedent_support)}`)
    : percent(row.confidence);

export function columnsOf({ columns, always = [] }) {
  const lacking = countsOccurrences ? ["frequency", "lift", "customers"] : ["occurrences"];
  return Object.entries(columns).filter(([name]) => always.includes(name) || !lacking.includes(name));
}

export const LAYOUTS = {
  summary: {
    noun: "pattern",
    opens: "funnel",
    always: ["occurrences", "customers"],
    draw: (row) => [drawPattern(row.pattern)],
    columns: {
      occurrences: (row) => lines(whole(row.occurrences), `${whole(Math.round(row.expected))} by chance`),
      customers: (row) => whole(row.customers),
      gap: (row) => (row.gap === 1 ? "next event" : `up to ${row.gap}`),
      "median time": ({ median }, { timestamps }) => spread({ q1: median, median, q3: median }, timestamps)[0],
      score: (row) => whole(Math.round(10 * row.score) / 10),
    },
  },
  patterns: {
    noun: "pattern",
    draw: (row) => [drawPattern(row.pattern)],
    columns: { support, frequency: (row) => percent(row.frequency), length: (row) => whole(row.length) },
  },
  rules: {
    noun: "rule",
    sortable: true,
    draw: (row) => [drawPattern([...row.antecedent, ...row.consequent], row.antecedent.length)],
    columns: { support, confidence, lift: (row) => twoPlaces(row.lift) },
  },
  contrast: {
    noun: "pattern",
    draw: (row, { sizes, rows }) => [
      drawPattern(row.pattern),
      drawRates(
        sizes.map(([name, size]) => [name, row.rates[name], `${whole(row.cohorts[name])} of ${whole(size)}`]),
        Math.max(...rows.flatMap(({ rates }) => Object.values(rates))),
      ),
    ],
    columns: {
      support,
      difference: (row) =>
        lines(`${points(row.difference)} points`, `in ${row.cohort}`, `${points(row.low)} to ${points(row.high)}`),
      "adjusted p": (row) => chance(row.p_adjusted),
    },
  },
  funnel: {
    noun: "step",
    inert: true,
    title: ({ count, cohorts }) => counted(count / cohorts, "step") + (cohorts > 1 ? ` in each of ${cohorts} cohorts` : ""),
    draw: (row, { rows }) => [
      row.cohort && row === rows.find(({ cohort }) => cohort === row.cohort)
        ? element("h3", { class: "cohort" }, element("bdi", {}, row.cohort))
        : "",
      element("span", { class: "stage" }, element("b", {}, row.step), drawPattern(row.pattern.slice(-1))),
      countsOccurrences ? "" : drawRates([[row.cohort ?? "all", row.frequency, ""]]),
    ],
    columns: {
      customers: (row) => whole(row.customers),
      occurrences: (row) => whole(row.occurrences),
      "drop-off": (row) => (row.share === null ? "" : lines(percent(1 - row.share), `${whole(row.lost)} lost`)),
      "median time": (row, { timestamps }) => (row.median === null ? "" : lines(...spread(row, timestamps))),
    },
  },
};

const lines = (first, ...details) => [first, ...details.map((text) => element("small", {}, text))];

// `full` is the rate that fills a bar.
function drawRates(rates, full = 1) {
  const parts = rates.flatMap(([name, rate, count]) => [
    element("bdi", { class: "quiet" }, name),
    meter(rate / full),
    element("span", { class: "number" }, rate === null ? "" : percent(rate)),
    element("small", { class: "number" }, count),
  ]);
  return element("span", { class: "rates" }, ...parts);
}
