// The plot of pattern count against support, and the slider that is its horizontal axis.

import { byId, shape } from "./dom.js";
import { compact, counted, percent, whole } from "./numbers.js";
import { countsOccurrences, supportNoun } from "./support.js";
import { change, kind, onChange, settle } from "./view.js";

// The slider's margins in style.css put its thumb's travel between these sides.
const MARGIN = { left: 44, right: 26, top: 8, bottom: 20 };
const TICK_SPACING = 44;
const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -10, PageUp: 10 };

const plot = byId("plot");
const slider = byId("slider");
let store = null;
let support = 0;
let shown = null; // the support and count of the table's patterns
let sliding = false;

const lowest = () => store.min_count;
const highest = () => store.plot.at(-1)?.[0] ?? lowest();
const position = (value) => Math.min(1, Math.log(value / lowest()) / Math.log(highest() / lowest()) || 0);

export function setStore(overview) {
  store = overview;
  slider.disabled = highest() === lowest();
  byId("key-curve").textContent = store.closed ? "closed patterns" : "all patterns";
  byId("min-support").placeholder = store.min_support;
  showSupport(Math.max(support, lowest()));
}

// An answer that isn't `current` is for a place that the thumb has already left.
export function markAnswer(answer, current) {
  shown = answer.view === "patterns" && answer.count ? answer : null;
  // A contrast's support is among the compared customers, so the store's plot doesn't apply.
  if (answer.view === "contrast") return;
  showSupport(current ? answer.min_count : support);
}

export function markNoAnswer() {
  shown = null;
  byId("support-share").textContent = "";
  draw();
}

function showSupport(value) {
  support = value;
  slider.value = position(support);
  slider.ariaValueText = counted(support, supportNoun());
  const share = `${whole(support)} of ${counted(store.customers, "customer")}, ${percent(support / store.customers)}`;
  byId("support-share").textContent = countsOccurrences ? slider.ariaValueText : store.customers ? share : "";
  draw();
}

function slideTo(value) {
  sliding = true;
  showSupport(value);
  change({ min_support: value === lowest() ? "" : value }, { settled: false });
}

function release() {
  if (sliding) settle();
  sliding = false;
}

// The thumb goes to a typed support at once, so that a key on the slider goes on from there.
onChange(({ min_support: typed }) => {
  if (typeof typed !== "string" || !store || kind() === "contrast") return;
  const number = parseFloat(typed.replace(/[,\s]/g, "")) / (typed.endsWith("%") ? 100 : 1);
  showSupport(Math.max(lowest(), Math.ceil(/[%.]/.test(typed) ? number * store.customers - 1e-9 : number) || 0));
});
slider.addEventListener("input", () => slideTo(Math.round(lowest() * (highest() / lowest()) ** slider.value)));
// The browser's own steps are even in position, so near the low end many would change nothing.
slider.addEventListener("keydown", (event) => {
  const steps = KEY_STEPS[event.key];
  if (!steps || event.altKey) return;
  event.preventDefault();
  const ahead = store.plot.map(([stop]) => stop).filter((stop) => (stop - support) * steps > 0);
  if (ahead.length) slideTo(steps > 0 ? ahead.slice(0, steps).at(-1) : ahead.slice(steps)[0]);
});
for (const ending of ["change", "pointerup", "keyup", "blur"]) slider.addEventListener(ending, release);
new ResizeObserver(() => store && draw()).observe(plot);

function draw() {
  byId("key-point").style.visibility = shown ? "" : "hidden";
  if (!store.plot.length || !plot.clientWidth) return plot.replaceChildren();
  const { left, top } = MARGIN;
  const right = plot.clientWidth - MARGIN.right;
  const bottom = plot.clientHeight - MARGIN.bottom;
  const decades = Math.max(1, Math.log10(store.patterns));
  const x = (value) => left + (right - left) * position(value);
  const y = (count) => bottom - ((bottom - top) * Math.log10(count)) / decades;

  const grid = [];
  for (let power = 0; power <= decades; power += Math.ceil(decades / 4.5)) {
    const level = y(10 ** power);
    grid.push(
      shape("line", { class: "grid", x1: left, x2: right, y1: level, y2: level }),
      shape("text", { x: left - 8, y: level + 4, "text-anchor": "end" }, compact(10 ** power)),
    );
  }
  for (const tick of supportTicks(x)) {
    grid.push(shape("text", { x: x(tick), y: bottom + 17, "text-anchor": "middle" }, whole(tick)));
  }

  const curve = store.plot.map(([stop, count]) => `${x(stop)},${y(count)}`).join(" ");
  const at = x(support);
  plot.replaceChildren(
    shape("clipPath", { id: "kept" }, shape("rect", { x: at, width: Math.max(0, right - at), height: "100%" })),
    shape("polygon", {
      class: "area",
      points: `${left},${bottom} ${curve} ${x(highest())},${bottom}`,
      "clip-path": "url(#kept)",
    }),
    ...grid,
    shape("polyline", { class: "curve", points: curve }),
    shape("line", { class: "cut", x1: at, x2: at, y1: top, y2: bottom }),
    shown ? shape("circle", { class: "point", cx: x(shown.min_count), cy: y(shown.count), r: 4.5 }) : "",
  );
}

// The two ends, then the roundest numbers between them for which there is room.
function supportTicks(x) {
  const ticks = [...new Set([lowest(), highest()])];
  for (const digit of [1, 5, 2, 3, 4, 6, 8, 7, 9]) {
    for (let tick = digit; tick < highest(); tick *= 10) {
      if (tick > lowest() && ticks.every((other) => Math.abs(x(other) - x(tick)) > TICK_SPACING)) ticks.push(tick);
    }
  }
  return ticks;
}
