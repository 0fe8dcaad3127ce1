// Chooses how to show a view, from its columns, its key, its order and its size.

import * as format from "./format.js";

const NUMBER_TYPE = /^(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT|DECIMAL|FLOAT|DOUBLE)\b[^[]*$/;
const NAMES_A_THING = /(^|_)(id|no|code)$/i;
const NAMES_A_PLACE = /^(place|rank|position|rn|row_number)$/i;
const NAMES_A_TIME = /^(year|quarter|month|week|day|date|hour|minute|time|time_?stamp)$/i;

export const BARS_MAX = 10;
const COLUMNS_MAX = 12;

export const isDated = (column) => /^(DATE|TIMESTAMP|TIMESTAMPTZ)$/.test(column.type);
export const isNested = (column) => /^(MAP|JSON)|\]$/.test(column.type);
const isTime = (column) => isDated(column) || NAMES_A_TIME.test(column.name);

// Sorts the columns into measures, which are amounts, and labels, which say of what.
export function study(view) {
  const identifying = new Set([...view.key, ...view.group]);
  const isWholeRow = view.columns.every(({ name }) => identifying.has(name));
  const columns = view.columns.map((column) => ({
    ...column,
    isMeasure:
      NUMBER_TYPE.test(column.type) &&
      (isWholeRow || !identifying.has(column.name)) &&
      ![NAMES_A_THING, NAMES_A_PLACE, NAMES_A_TIME].some((names) => names.test(column.name)),
  }));
  const ownOrder = view.order.filter(({ column }) => !view.group.includes(column));
  const first = columns.find(({ name }) => name === ownOrder[0]?.column);
  const measures = columns.filter((column) => column.isMeasure);
  const labels = columns.filter(
    ({ name, isMeasure }) => !isMeasure && !view.group.includes(name) && !NAMES_A_PLACE.test(name),
  );
  return {
    ...view,
    columns,
    labels,
    measures,
    times: labels.filter(isTime),
    series: labels.filter((column) => !isTime(column)),
    rankedBy: first?.isMeasure ? first : view.group.length ? measures[0] : undefined,
    isNewestFirst: Boolean(first && isTime(first) && ownOrder[0].descending),
  };
}

export const isTile = (view) => view.single_row;

// For a view that is not a tile. A top-N per group is shown a group at a time.
export function figureOf(view, rowCount) {
  const { labels, times, series } = view;
  if (!view.measures.length || !labels.length || labels.length > 3 || labels.some(isNested))
    return "table";
  if (view.rankedBy) return "bars";

  // Under a column there is room for a number, or for a word if there are few.
  const isBrief = labels.length === 1 && NUMBER_TYPE.test(labels[0].type);
  const fitsColumns = rowCount <= (isBrief ? COLUMNS_MAX : COLUMNS_MAX / 2);
  if (fitsColumns && (labels.length === 1 || !series.length) && !times.some(isDated))
    return "columns";
  if (times.length > 0 && series.length <= 1 && view.order.length > 0) return "line";
  return rowCount <= BARS_MAX && labels.length <= 2 ? "bars" : "table";
}

// Whether its table would be cut off in a card of the usual width.
export const isWide = ({ columns }) => columns.length > 4;

// With 9 before 10.
export const compareLabels = new Intl.Collator("en", { numeric: true }).compare;

export const headingOf = (columns) => columns.map(({ name }) => format.title(name)).join(" · ");

export const labelOf = (columns, row) =>
  columns.map((column) => format.cell(column, row[column.name])).join(" · ");
