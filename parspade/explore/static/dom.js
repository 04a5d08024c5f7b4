// Building elements. Strings always become text nodes, so a label can't be taken for markup.

export const byId = (id) => document.getElementById(id);

export const element = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

// A bar that is filled up to `share`.
export function meter(share) {
  const bar = element("span", { class: "meter" });
  bar.style.setProperty("--share", share);
  return bar;
}
