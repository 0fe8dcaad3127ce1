// Line and column charts in SVG, drawn at the size of their box so that text is never scaled.
// Like the other figures, each returns its element and a function that draws rows in it.

import { html, setText, svg } from "./dom.js";
import * as format from "./format.js";
import { headingOf, isDated, labelOf } from "./layout.js";

const MARGIN = { top: 42, right: 6, bottom: 24 };
const CHARACTER_WIDTH = 6.6;

// A Chinese character takes about two places.
const widthOf = (text) => CHARACTER_WIDTH * text.replace(/[^\0-\u2e7f]/gu, "xx").length;

function shorten(text, room) {
  const characters = [...text].slice(0, room);
  if (widthOf(text) <= room) return text;
  while (characters.length > 1 && widthOf(`${characters.join("")}x`) > room) characters.pop();
  return `${characters.join("")}…`;
}

const caption = (x, y, anchor, text, kind = "") =>
  svg("text", { x, y, "text-anchor": anchor, class: kind }, text);

// Round ticks that take in zero and every value.
function verticalScale(values, height) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (most - least || 1) / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const low = Math.floor(least / step);
  const high = Math.max(Math.ceil(most / step), low + 1);
  const span = height - MARGIN.top - MARGIN.bottom;
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, i) => (low + i) * step),
    y: (value) => MARGIN.top + (span * (high - value / step)) / (high - low),
  };
}

function chart(labels, paint) {
  const picture = svg("svg", { role: "img" });
  const legend = html("p", { class: "legend" });
  const element = html("div", { class: "chart" }, picture, legend);
  let repaint = () => {};
  new ResizeObserver(() => repaint()).observe(element);

  function draw(rows, measure) {
    setText(legend, `${format.title(measure.name)} by ${headingOf(labels).toLowerCase()}`);
    picture.setAttribute("aria-label", legend.textContent);
    repaint = () => {
      const box = { width: element.clientWidth, height: element.clientHeight };
      picture.replaceChildren(...(rows.length && box.width ? paint(rows, measure, box) : []));
    };
    repaint();
  }
  return { element, draw };
}

export const columns = (view) =>
  chart(view.labels, (rows, measure, { width, height }) => {
    const values = rows.map((row) => Number(row[measure.name]));
    const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
    const span = height - MARGIN.top - MARGIN.bottom;
    const y = (value) => MARGIN.top + (span * (most - value)) / (most - least || 1);
    const slot = width / rows.length;
    const thickness = Math.min(slot * 0.68, 64);

    // Labels that all start alike, as the months of one year do, say it once: in the tooltip.
    const varies = ({ name }) => rows.some((row) => row[name] !== rows[0][name]);
    const labels = view.labels.some(varies) ? view.labels.filter(varies) : view.labels;
    const exact = rows.map((row) => format.number(row[measure.name]));
    const fits = exact.every((text) => widthOf(text) < slot - 4);
    const abridge = slot < 40 ? format.rough : format.short;

    const marks = rows.map((row, i) => {
      const middle = slot * (i + 0.5);
      const top = Math.min(y(0), y(values[i]));
      const size = { width: thickness, height: Math.abs(y(values[i]) - y(0)) };
      const amount = fits || row[measure.name] === null ? exact[i] : abridge(values[i]);
      return svg(
        "g",
        {},
        svg("title", {}, `${labelOf(view.labels, row)}: ${exact[i]}`),
        svg("rect", { x: middle - thickness / 2, y: top, rx: 3, ...size }),
        caption(middle, top - 6, "middle", amount, slot < 36 ? "value small" : "value"),
        caption(middle, height - 6, "middle", shorten(labelOf(labels, row), slot - 2)),
      );
    });
    return [svg("path", { class: "grid", d: `M0 ${y(0)}H${width}` }), ...marks];
  });

// From 0 to 1: by the clock if rows have a date, so that gaps show, and otherwise evenly.
function positionsOf(rows, times) {
  const dated = times.length === 1 && isDated(times[0]);
  const instant = (text) => Date.parse(times[0].type === "TIMESTAMP" ? `${text}Z` : text);
  let places = rows.map((row, i) => (dated ? instant(row[times[0].name]) : i));
  if (places.some(Number.isNaN)) places = rows.map((_, i) => i);
  const span = places.at(-1) - places[0];
  return places.map((place) => (span ? (place - places[0]) / span : 0.5));
}

function timeAxis(points, width, height) {
  const room = Math.max(...points.map(({ label }) => widthOf(label)));
  const captions = [];
  let free = 0;
  for (const { x, label } of points) {
    if (x - room / 2 < free || x + room / 2 > width) continue;
    captions.push(caption(x, height - 4, "middle", label));
    free = x + room / 2 + 28;
  }
  return captions;
}

export function line(view) {
  const tip = html("p", { class: "tip" });
  const dot = svg("circle", { r: 4 });
  let points = [];
  let pointer = null;

  function showTip() {
    figure.element.classList.toggle("pointed", pointer !== null && points.length > 0);
    if (pointer === null || !points.length) return;
    const distance = ({ x }) => Math.abs(x - pointer);
    const nearest = points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    dot.setAttribute("cx", nearest.x);
    dot.setAttribute("cy", nearest.y);
    setText(tip, `${nearest.label}: ${nearest.amount}`);
    const furthest = figure.element.clientWidth - tip.offsetWidth;
    tip.style.left = `${Math.max(0, Math.min(nearest.x - tip.offsetWidth / 2, furthest))}px`;
    tip.style.top = `${nearest.y - 36}px`;
  }

  const figure = chart(view.times, (allRows, measure, { width, height }) => {
    const rows = allRows.filter((row) => row[measure.name] !== null);
    if (view.isNewestFirst) rows.reverse();
    const { ticks, y } = verticalScale(rows.map((row) => Number(row[measure.name])), height);
    const left = Math.max(...ticks.map((tick) => widthOf(format.short(tick)))) + 12;
    points = positionsOf(rows, view.times).map((position, i) => ({
      x: left + position * (width - left - MARGIN.right),
      y: y(rows[i][measure.name]),
      label: labelOf(view.times, rows[i]).replaceAll(" · ", "-").replace(/(:\d\d):00$/, "$1"),
      amount: format.number(rows[i][measure.name]),
    }));
    showTip();
    if (!points.length) return [];

    const path = `M${points.map((point) => `${point.x} ${point.y}`).join("L")}h0`;
    return [
      svg("path", { class: "grid", d: ticks.map((t) => `M${left} ${y(t)}H${width}`).join("") }),
      ...ticks.map((tick) => caption(left - 8, y(tick) + 4, "end", format.short(tick))),
      ...timeAxis(points, width, height),
      svg("path", { class: "area", d: `${path}V${y(0)}H${points[0].x}Z` }),
      svg("path", { class: points.length > 1 ? "line" : "line lone", d: path }),
      dot,
    ];
  });

  function point(event) {
    const { left } = figure.element.getBoundingClientRect();
    pointer = event.type === "pointerleave" ? null : event.clientX - left;
    showTip();
  }
  figure.element.append(tip);
  for (const type of ["pointerdown", "pointermove", "pointerleave"])
    figure.element.addEventListener(type, point);
  return figure;
}
