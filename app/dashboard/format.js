// Values as people read them.

const NONE = "—";
const formatter = (options) => new Intl.NumberFormat("en", options).format;
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const coarse = formatter({ notation: "compact", maximumSignificantDigits: 2 });
const rounded = formatter({ maximumSignificantDigits: 4 });
const whole = formatter({ maximumFractionDigits: 0 });
const tiny = formatter({ notation: "scientific", maximumSignificantDigits: 3 });

export const short = (value) => (Math.abs(value) < 1000 ? rounded(value) : compact(value));
export const rough = (value) => (Math.abs(value) < 1000 ? rounded(value) : coarse(value));

// Integers and decimals keep every digit. Long fractions, which come from doubles, are rounded.
export function number(value) {
  if (value === null || value === undefined) return NONE;
  const exact = String(value).match(/^(-?\d+)(\.\d{1,4})?$/);
  if (exact) return exact[1].replace(/\B(?=(\d{3})+$)/g, ",") + (exact[2] ?? "");
  if (Math.abs(value) >= 1000) return whole(value);
  return Math.abs(value) < 1e-4 ? tiny(value).toLowerCase() : rounded(value);
}

// With as many decimals each as the longest has.
export function aligned(values) {
  const numbers = values.map(number);
  const decimalsOf = (spelled) => spelled.match(/\.(\d+)$/)?.[1].length ?? 0;
  const decimals = Math.max(0, ...numbers.map(decimalsOf));
  const pad = (spelled) => spelled + "0".repeat(decimals - decimalsOf(spelled));
  return numbers.map((spelled) => (decimalsOf(spelled) ? pad(spelled) : spelled));
}

export function text(value) {
  if (value === null || value === undefined) return NONE;
  if (Array.isArray(value)) return value.map(text).join(", ");
  if (typeof value !== "object") return String(value);
  return Object.entries(value)
    .map(([key, item]) => `${key}: ${text(item)}`)
    .join(", ");
}

export function cell(column, value) {
  if (column.isMeasure) return number(value);
  if (!column.type?.match(/^TIMESTAMP(TZ)?$/)) return text(value);
  // As SQL spells it: with a space, and with no minutes in an offset of whole hours.
  return text(value)
    .replace("T", " ")
    .replace(/([+-]\d\d):00$/, "$1");
}

export function title(name) {
  const words = name.replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export const count = (amount, noun) => `${whole(amount)} ${noun}${Number(amount) === 1 ? "" : "s"}`;

export function bytes(amount) {
  if (amount === null) return NONE;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let step = 0;
  for (; amount >= 1024 && step < units.length - 1; step++) amount /= 1024;
  return `${amount.toFixed(step ? 1 : 0)} ${units[step]}`;
}

// [0, 1, 2, 7] as "0-2 7".
export function ranges(numbers) {
  const runs = [];
  for (const number of (numbers ?? []).map(Number)) {
    if (runs.at(-1)?.at(-1) === number - 1) runs.at(-1)[1] = number;
    else runs.push([number]);
  }
  return runs.map((run) => run.join("-")).join(" ");
}

export function ago(seconds) {
  if (seconds < 2) return "just now";
  if (seconds < 120) return `${Math.floor(seconds)} s ago`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}
