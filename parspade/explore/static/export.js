// Taking the view elsewhere: as a file, or as a command.

import { get, NO_ANSWER, token } from "./api.js";
import { byId } from "./dom.js";
import { kind, question } from "./view.js";

const form = byId("download");
const frame = byId("download-frame");
const copy = byId("copy");
let command = null;
let answered = null;

// `text` is null if the view has no answer.
export function showCommand(text) {
  if (text !== command) copy.textContent = "Copy";
  command = text;
  form.hidden = byId("equivalent").hidden = command === null;
  byId("command").textContent = command;
  complain("");
  // SPMF's format has no place for rates or times.
  const { format } = form.elements;
  format.namedItem("spmf").disabled = !["patterns", "rules"].includes(kind());
  if (format.selectedOptions[0].disabled) format.selectedIndex = 0;
}

// A click can come before the answer for what was just typed. Exports wait for that.
export const exportAfter = (promise) => (answered = promise);

const complain = (message) => (byId("export-error").textContent = message);
const refuse = (reason) => complain(`Nothing was downloaded. ${reason}`);

// The browser writes a form's answer straight to disk, where fetch would hold all of it in memory.
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  await answered;
  if (command === null) return;
  complain("");
  form.action = `api/download?${question()}`;
  form.elements.token.value = token();
  // Firefox doesn't tell the page when a frame can't connect, so the server is tried first.
  await get("generation").then(() => form.submit(), (error) => refuse(error.message));
});

// A file never loads in the form's frame, so what does is a refusal or the browser's own error page.
frame.addEventListener("load", () => {
  const page = frame.contentDocument;
  if (page?.URL !== "about:blank") refuse(page?.body.textContent ?? NO_ANSWER);
});

copy.addEventListener("click", async () => {
  await answered;
  if (command === null) return;
  await navigator.clipboard.writeText(command).then(
    () => (copy.textContent = "Copied"),
    () => complain("The browser didn't allow copying. Select the command, and copy it by hand."),
  );
});
