// One view on the page. It reads its rows again when they have changed and it can be seen.

import * as api from "./api.js";
import { columns, line } from "./charts.js";
import { button, html, setText } from "./dom.js";
import { bars, table, tile } from "./figures.js";
import * as format from "./format.js";
import { BARS_MAX, compareLabels, figureOf, isTile, isWide, labelOf } from "./layout.js";
import { showFailure, showRows, showSql } from "./panels.js";

const FIGURES = { tile, bars, columns, line, table };
const ROWS_SHOWN = { tile: 1, bars: BARS_MAX, columns: 100, line: 5000, table: 50 };
const GROUPS_LISTED = 200;
const REST_MILLISECONDS = 400;

// A <select> over a list that changes.
function picker(label, change) {
  const element = html("select", { "aria-label": label, title: label, change });
  let listed = "";
  function offer(names) {
    if (listed === JSON.stringify(names)) return;
    listed = JSON.stringify(names);
    const chosen = element.value;
    element.replaceChildren(...names.map((name) => new Option(name, name, false, name === chosen)));
  }
  return { element, offer };
}

// Lists the first groups. Past those, a box takes any group's values, separated by commas.
function groupPicker(view, change) {
  const label = view.group.map(format.title).join(", ");
  const list = picker(label, () => {
    box.value = "";
    change();
  });
  const box = html("input", { placeholder: "or type one", "aria-label": label, change, hidden: "" });

  function choose(groups, next) {
    groups.sort((a, b) => compareLabels(format.text(a), format.text(b)));
    list.offer(groups.map(format.text));
    box.hidden = next === null;
    if (!box.value.trim()) return groups[list.element.selectedIndex];
    return view.group.length > 1 ? box.value.trim().split(/\s*,\s*/) : [box.value.trim()];
  }
  return { element: html("label", {}, label, list.element, box), choose };
}

export class Card {
  #figure = {};
  #rows = [];
  #group = [];
  #status = { rows: 0 };
  #trouble = "";
  #isDue = false;
  #isBusy = false;
  #isInSight = true;
  #hasRead = false;

  constructor(view) {
    this.view = view;
    this.body = html("div", { class: "body" });
    this.note = html("p", { class: "note" });
    this.more = button("", () => showRows(view, this.#group));
    this.measure = picker("Measure", () => this.#draw());
    this.series = picker(format.title(view.series[0]?.name ?? ""), () => this.#draw());
    this.groups = view.group.length ? groupPicker(view, () => this.markChanged()) : null;
    this.measure.offer(view.measures.map(({ name }) => format.title(name)));
    this.measure.element.selectedIndex = Math.max(view.measures.indexOf(view.rankedBy), 0);

    const heading = html("h2", { title: view.name }, format.title(view.name));
    const sql = button("SQL", () => showSql(view));
    const csv = button("CSV", () => api.download(view).catch(showFailure));
    const controls = [this.groups?.element, this.series.element, this.measure.element];
    this.element = html(
      "section",
      { "data-view": view.name },
      html("div", { class: "heading" }, heading, sql, csv),
      this.note,
      this.body,
      !isTile(view) && html("div", { class: "controls" }, controls, this.more),
    );
    new IntersectionObserver((entries) => {
      this.#isInSight = entries.at(-1).isIntersecting;
      this.#refresh();
    }).observe(this.element);
  }

  setStatus(status) {
    this.#status = status;
    this.#explain();
    setText(this.more, format.count(status.rows, "row"));
  }

  markChanged() {
    this.#isDue = true;
    this.#refresh();
  }

  #explain() {
    const { partial, failed_rows: failed, failure } = this.#status;
    const notes = [
      failed > 0 ? `Withdrawn, because an expression fails: ${failure}` : this.#trouble,
      partial && "Partial: earlier events were gone when this view was built.",
    ];
    this.body.style.visibility = failed > 0 ? "hidden" : "";
    this.note.title = notes.filter(Boolean).join(" ");
    setText(this.note, this.note.title);
  }

  async #refresh() {
    if (this.#isBusy || !this.#isDue || (this.#hasRead && !this.#isInSight)) return;
    this.#isBusy = true;
    this.#isDue = false;
    try {
      await this.#read();
      this.#trouble = "";
    } catch (error) {
      this.#trouble = `Not up to date: ${error.message}`;
      this.#isDue = error.status !== 400;
    }
    this.#explain();
    const rest = this.#trouble ? 5 * REST_MILLISECONDS : REST_MILLISECONDS;
    await new Promise((resolve) => setTimeout(resolve, rest));
    this.#isBusy = false;
    this.#refresh();
  }

  async #read() {
    const { view } = this;
    let kind = isTile(view) ? "tile" : figureOf(view, this.#status.rows);
    if (kind === "line" && view.series.length && this.#status.rows > ROWS_SHOWN.line) kind = "table";

    // Where each group has just a winner or two, one table of them all says more than a picker.
    if (this.groups) {
      const { groups, next } = await api.readGroups(view, GROUPS_LISTED);
      const hasWinners = next === null && this.#status.rows < 2 * groups.length;
      this.groups.element.hidden = hasWinners;
      this.#group = hasWinners ? [] : api.groupParameters(this.groups.choose(groups, next) ?? []);
      if (hasWinners) kind = "table";
    }
    const limit = ROWS_SHOWN[kind];
    const cursor = kind === "line" && !view.isNewestFirst ? this.#status.rows - limit : 0;
    const page = [["limit", limit], ["cursor", Math.max(cursor, 0)]];
    this.#rows = (await api.readRows(view, [...this.#group, ...page])).rows;
    const groupOf = (row) => format.text(view.group.map((name) => row[name]));
    if (this.groups) this.#rows.sort((a, b) => compareLabels(groupOf(a), groupOf(b)));

    if (this.#figure.kind !== kind) {
      this.#figure = { kind, ...FIGURES[kind](view) };
      this.element.dataset.figure = kind;
      this.element.classList.toggle("wide", kind === "table" && isWide(view));
      this.body.replaceChildren(this.#figure.element);
    }
    this.#hasRead = true;
    this.#draw();
  }

  #draw() {
    const { view } = this;
    const { kind, draw } = this.#figure;
    const hasSeries = kind === "line" && view.series.length > 0;
    this.series.element.hidden = !hasSeries;
    this.measure.element.hidden = kind === "table" || view.measures.length < 2;

    let rows = this.#rows;
    if (hasSeries) {
      const nameOf = (row) => `${format.title(view.series[0].name)} ${labelOf(view.series, row)}`;
      this.series.offer([...new Set(rows.map(nameOf))]);
      rows = rows.filter((row) => nameOf(row) === this.series.element.value);
    }
    this.body.classList.toggle("empty", rows.length === 0 && kind !== "tile");
    draw?.(rows, view.measures[this.measure.element.selectedIndex]);
  }
}
