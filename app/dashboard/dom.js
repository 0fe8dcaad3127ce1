// Builds elements. A child that is a string becomes a text node, so data is never read as markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const button = (label, click) => html("button", { class: "quiet", click }, label);

// Leaves text that has not changed alone, so that it stays selected.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}
