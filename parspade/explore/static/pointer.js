// Makes a click act on what was under the pointer when the user decided to click.

const CONTROLS = "button, tr, label, [role=option]";

let press = null;
let clicked = null;

// Pressing a control can start a request, by taking the focus from a box. If the answer were drawn
// before the release, the control would move or be replaced, and the click lost.
export const released = () => press?.over;

addEventListener("pointerdown", (event) => {
  if (press || event.button || !event.target.closest(CONTROLS)) return;
  press = {};
  press.over = new Promise((resolve) => (press.end = resolve));
});

for (const ending of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(ending, () => {
    // The click comes after this event, and before a timer.
    if (press) setTimeout(press.end);
    press = null;
  });
}

// The first half of a double click can bring another control under the pointer.
addEventListener(
  "click",
  (event) => {
    const control = event.target.closest(CONTROLS);
    if (event.detail === 1) clicked = control;
    if (event.detail < 2 || control === clicked) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);
