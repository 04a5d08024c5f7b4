// A search box for items, with the chosen ones under it. The server searches, as there can be very many.

import { get, latest } from "./api.js";
import { element } from "./dom.js";
import { whole } from "./numbers.js";
import { drawItem, learnNames } from "./patterns.js";
import { change, view } from "./view.js";

export function createPicker(container) {
  const option = container.dataset.option;
  const list = element("ul", { id: `${option}-list`, role: "listbox", "aria-label": "Items", tabindex: -1 });
  const note = element("p", { class: "quiet", role: "status" });
  const popup = element("div", { class: "popup", hidden: "" }, list, note);
  const chosen = element("ul", { class: "chosen" });
  const unused = element("small", { class: "unused" }, "not chosen");
  const input = element("input", {
    id: option,
    role: "combobox",
    placeholder: "Search items",
    autocomplete: "off",
    spellcheck: "false",
    "aria-autocomplete": "list",
    "aria-controls": list.id,
    "aria-expanded": "false",
  });
  container.append(element("div", { class: "search" }, input, popup, unused), chosen);

  let found = [];
  let active = 0;
  const ask = latest("items", list, showMatches, (error) => showList([], error.message));

  function search() {
    setOpen(true);
    ask({ search: input.value });
  }

  function setOpen(open) {
    popup.hidden = !open;
    input.ariaExpanded = open;
    if (!open) input.removeAttribute("aria-activedescendant");
  }

  function showMatches({ items, count }) {
    const more = count > items.length ? `${whole(count - items.length)} more. Type to narrow them.` : "";
    showList(items, count ? more : "No item matches.");
  }

  function showList(items, remark) {
    found = items;
    note.textContent = remark;
    list.replaceChildren(...items.map(drawMatch));
    activate(0);
  }

  function drawMatch({ label, name, support }, place) {
    return element(
      "li",
      { id: `${option}-${place}`, role: "option", click: () => (clearSearch(), choose({ label, name })) },
      element("bdi", { class: "item" }, name),
      element("span", { class: "number quiet" }, whole(support)),
      name === label ? "" : element("small", {}, element("bdi", {}, label)),
    );
  }

  function activate(place) {
    active = (place + found.length) % found.length || 0;
    [...list.children].forEach((match, each) => (match.ariaSelected = each === active));
    if (!found.length || popup.hidden) return;
    input.setAttribute("aria-activedescendant", list.children[active].id);
    list.children[active].scrollIntoView({ block: "nearest" });
  }

  function clearSearch() {
    input.value = "";
    setOpen(false);
  }

  // A quick typist gets here while the list still shows the matches for fewer letters, and then types on.
  async function takeText() {
    const search = input.value;
    const isListed = list.ariaBusy === "false";
    if (isListed && !found.length) return;
    clearSearch();
    const match = isListed ? found[active] : (await get("items", { search }).catch(() => null))?.items[0];
    if (match) choose(match);
    else input.value = search + input.value;
  }

  function choose({ label, name }) {
    learnNames([[label, name]]);
    change({ [option]: [...new Set([...view.getAll(option), label])] });
  }

  function remove(label) {
    change({ [option]: view.getAll(option).filter((other) => other !== label) });
    input.focus();
  }

  input.addEventListener("input", search);
  input.addEventListener("click", search);
  input.addEventListener("blur", () => setOpen(false));
  // A click on the list must not take the focus, which would close it first.
  popup.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      if (popup.hidden) search();
      else activate(active + (event.key === "ArrowDown" ? 1 : -1));
    } else if (event.key === "Escape" && !popup.hidden) {
      event.stopPropagation();
      setOpen(false);
    } else if (!popup.hidden && (event.key === "Enter" || (event.key === "Tab" && input.value.trim()))) {
      takeText();
    }
  });

  let drawn = "";
  function showChosen() {
    const chips = view.getAll(option).map((label) => {
      const button = element("button", { "aria-label": `Remove ${label}`, click: () => remove(label) }, "×");
      return element("li", {}, drawItem(label), button);
    });
    // Replacing equal chips would take the focus from one of them.
    const content = JSON.stringify(chips.map((chip) => chip.firstChild.title));
    if (content !== drawn) chosen.replaceChildren(...chips);
    drawn = content;
  }

  return { showChosen, clearSearch };
}
