// The figures that are made of text: tiles, ranked bars and tables. Each returns its element, and
// a function that draws rows in it.

import { html, setText } from "./dom.js";
import * as format from "./format.js";
import { headingOf, isNested, labelOf } from "./layout.js";

// Numbers side by side; or, for the one winner of a ranking, its label above its numbers.
export function tile(view) {
  const { labels, measures } = view;
  const parts = (labels.length ? [undefined] : measures).map(() => [html("strong"), html("span")]);
  const element = html("div", { class: "figures" }, parts.map((part) => html("p", {}, part)));
  element.classList.toggle("wordy", labels.length > 0);

  function draw([row = {}]) {
    const amount = ({ name }) => format.number(row[name]);
    const caption = ({ name }) => name.replaceAll("_", " ");
    parts.forEach(([strong, span], i) => {
      const winner = () => measures.map((m) => `${amount(m)} ${caption(m)}`).join(" · ");
      setText(strong, labels.length ? labelOf(labels, row) : amount(measures[i]));
      setText(span, labels.length ? winner() : caption(measures[i]));
    });
  }
  return { element, draw };
}

function createBar() {
  const part = (name) => html("span", { class: name });
  const [place, fill, label, amount] = ["place", "fill", "label", "amount"].map(part);
  const item = html("li", {}, place, html("span", { class: "track" }, fill, label), amount);
  return { item, place, fill, label, amount };
}

// A row keeps its element for as long as it is on the board, so that it slides to its new place.
export function bars(view) {
  const heading = html("span");
  const list = html("ol", { class: view.rankedBy ? "" : "unranked" });
  const legend = html("p", { class: "legend" }, html("span", {}, headingOf(view.labels)), heading);
  let shown = new Map();

  function draw(rows, measure) {
    const largest = Math.max(...rows.map((row) => Math.abs(row[measure.name]))) || 1;
    const amounts = format.aligned(rows.map((row) => row[measure.name]));
    const tops = new Map([...shown.values()].map(({ item }) => [item, item.offsetTop]));
    const next = new Map();
    rows.forEach((row, i) => {
      const label = labelOf(view.labels, row);
      const key = next.has(label) ? `${i} ${label}` : label;
      const bar = shown.get(key) ?? createBar();
      next.set(key, bar);
      setText(bar.place, String(i + 1));
      setText(bar.label, label);
      setText(bar.amount, amounts[i]);
      bar.item.title = label;
      bar.fill.style.width = `${(100 * Math.abs(row[measure.name])) / largest}%`;
      if (list.children[i] !== bar.item) list.insertBefore(bar.item, list.children[i] ?? null);
    });
    while (list.children.length > rows.length) list.lastChild.remove();
    list.style.setProperty("--digits", Math.max(...amounts.map(({ length }) => length), 1));
    setText(heading, format.title(measure.name));
    shown = next;
    slide(tops);
  }
  return { element: html("div", { class: "bars" }, legend, list), draw };
}

function slide(formerTops) {
  if (matchMedia("(prefers-reduced-motion)").matches) return;
  for (const [item, top] of formerTops) {
    const distance = top - item.offsetTop;
    if (item.isConnected && distance)
      item.animate({ translate: [`0 ${distance}px`, "0 0"] }, { duration: 350, easing: "ease" });
  }
}

// A column may bring its own `spell`.
export function table({ columns }) {
  const classOf = (column) => (column.isMeasure ? "amount" : isNested(column) ? "nested" : "");
  const cell = (tag, column, text) => html(tag, { class: classOf(column), title: text }, text);
  const spell = (column, value) => column.spell?.(value) ?? format.cell(column, value);
  const line = (row) => html("tr", {}, columns.map((c) => cell("td", c, spell(c, row[c.name]))));
  const head = html("tr", {}, columns.map((c) => cell("th", c, format.title(c.name))));
  const body = html("tbody");
  return {
    element: html("div", { class: "table" }, html("table", {}, html("thead", {}, head), body)),
    draw: (rows) => body.replaceChildren(...rows.map(line)),
    add: (rows) => body.append(...rows.map(line)),
  };
}
