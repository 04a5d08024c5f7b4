// Moving between the table's pages.

import { byId } from "./dom.js";
import { whole } from "./numbers.js";
import { change, view } from "./view.js";

const box = byId("page");
let pages = 1;
let typing = false;

export function showPager(answer) {
  pages = answer.pages;
  if (!typing) box.value = whole(answer.page);
  byId("pages").textContent = `of ${whole(pages)}`;
  // A disabled button would drop the focus.
  byId("previous").ariaDisabled = answer.page === 1;
  byId("next").ariaDisabled = answer.page === pages;
}

// The view's page, which is ahead of the table's while an answer is on its way.
const current = () => Math.min(Number(view.get("page")) || 1, pages);

function goTo(wanted) {
  const page = Math.max(1, Math.min(wanted, pages));
  box.value = whole(page);
  change({ page: page === 1 ? "" : page });
}

byId("previous").addEventListener("click", () => goTo(current() - 1));
byId("next").addEventListener("click", () => goTo(current() + 1));
box.addEventListener("input", () => (typing = true));
box.addEventListener("blur", () => (typing = false));
box.addEventListener("change", () => {
  typing = false;
  goTo(parseInt(box.value.replace(/[,\s]/g, "")) || current());
});
