// What opens over the page: a view's SQL or rows, a user's profile, and the pipeline's status.

import * as api from "./api.js";
import { button, byId, html } from "./dom.js";
import { table } from "./figures.js";
import * as format from "./format.js";

const PAGE_ROWS = 200;

const panel = byId("panel");
panel.addEventListener("click", ({ target }) => target === panel && panel.close());

function open(kind, title, ...contents) {
  panel.dataset.kind = kind;
  byId("panel-title").textContent = title;
  byId("panel-body").replaceChildren(...contents.filter(Boolean));
  if (!panel.open) panel.showModal();
}

export const showFailure = (error, title = "That did not work") =>
  open("failure", title, html("p", {}, format.title(error.message)));

export const showSql = (view) => open("sql", format.title(view.name), html("pre", {}, view.sql));

export function showRows(view, group) {
  const rows = table(view);
  const more = button("Show more", readPage);
  let cursor = 0;

  async function readPage() {
    more.hidden = true;
    try {
      const page = await api.readRows(view, [...group, ["limit", PAGE_ROWS], ["cursor", cursor]]);
      rows.add(page.rows);
      cursor = page.next;
      more.hidden = cursor === null;
    } catch (error) {
      showFailure(error);
    }
  }
  open("rows", format.title(view.name), rows.element, more);
  readPage();
}

// Tags that have only a name are chips; those with a count or weight are bars.
function tagsOfType(type, tags) {
  const nameOf = (tag) => format.text(tag.tag_name ?? tag.tag_id);
  const sizeOf = (tag) => Number(tag.weight ?? tag.count);
  const largest = Math.max(...tags.map(sizeOf)) || 1;

  function show(tag) {
    const title = format.text(tag.tag_id);
    if ((tag.weight ?? tag.count) === null) return html("p", { class: "chip", title }, nameOf(tag));
    const fill = html("span", { class: "fill" });
    fill.style.width = `${(100 * sizeOf(tag)) / largest}%`;
    const spell = (value) => (value > 0 && value < 1e-4 ? "≈ 0" : format.number(value));
    const figure = (name) =>
      html("span", { class: "amount" }, tag[name] !== null && `${name} ${spell(tag[name])}`);
    const label = html("span", { class: "label" }, nameOf(tag));
    const track = html("span", { class: "track" }, fill, label);
    return html("p", { class: "measured", title }, track, figure("count"), figure("weight"));
  }
  tags.sort((a, b) => sizeOf(b) - sizeOf(a));
  return [html("dt", {}, type), html("dd", {}, tags.map(show))];
}

export async function showProfile(id) {
  try {
    const { tags } = await api.readProfile(id);
    const typeOf = (tag) => tag.tag_type ?? "Tags";
    const types = [...new Set(tags.map(typeOf))];
    const entries = types.flatMap((type) => tagsOfType(type, tags.filter((t) => typeOf(t) === type)));
    open("profile", `User ${id}`, html("dl", {}, entries));
  } catch (error) {
    showFailure(error, `User ${id}`);
  }
}

const amounts = (...names) => names.map((name) => ({ name, isMeasure: true }));
const MEMORY = { name: "memory", isMeasure: true, spell: format.bytes };
const INSTANCE_COLUMNS = [
  { name: "instance" },
  { name: "shards", spell: format.ranges },
  { name: "partitions" },
  { ...MEMORY, name: "state" },
  MEMORY,
];

function tableOf(rows, columns) {
  const figure = table({ columns });
  figure.draw(rows.map((row) => ({ ...row, memory: row.bytes ?? row.memory_bytes ?? null })));
  return rows.length > 0 && figure.element;
}

export const isShowingStatus = () => panel.open && panel.dataset.kind === "status";

export function showStatus(status) {
  const { backfill, checkpoint, memory_limit: limit } = status;
  const facts = {
    Snapshot: `${format.ago(status.age_seconds)} (number ${format.number(status.snapshot)})`,
    Rate: status.state === "live" && `${format.number(status.rows_per_second)} rows/s`,
    Lag: status.lag !== null && format.count(status.lag, "record"),
    Memory: format.bytes(status.memory_bytes) + (limit ? ` of ${format.bytes(limit)}` : ""),
    Checkpoint:
      checkpoint && `${format.bytes(checkpoint.bytes)}, ${format.ago(checkpoint.age_seconds)}`,
    Backfill:
      backfill && `${format.number(backfill.done)} of ${format.count(backfill.total, "record")}`,
    "Refused edit": status.refused_edit,
    "Time zone": status.timezone,
  };
  const entries = Object.entries(facts).flatMap(([name, fact]) =>
    fact ? [html("dt", {}, name), html("dd", {}, fact)] : [],
  );
  const tables = status.tables.map((t) => ({ ...t, table: t.name, newest_event: t.stream_time }));
  const views = status.views.map((view) => ({ ...view, view: view.name }));
  const instances = status.instances.map((i) => ({ ...i, instance: i.id, state: i.state_bytes }));
  const newest = { name: "newest_event", type: "TIMESTAMP" };
  open(
    "status",
    "Status",
    html("dl", {}, entries),
    tableOf(tables, [{ name: "table" }, newest, ...amounts("rows", "rejects", "lag")]),
    tableOf(instances, INSTANCE_COLUMNS),
    tableOf(views, [{ name: "view" }, ...amounts("rows", "failed_rows"), MEMORY]),
  );
}
