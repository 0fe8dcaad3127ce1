// Talks to the server. URLs are relative, so that a proxy may put the dashboard under any path.

import { html } from "./dom.js";

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// `parameters` is a list of pairs, since a name may repeat.
async function request(path, parameters = [], signal = AbortSignal.timeout(60_000)) {
  const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
  const query = parameters.length ? `?${new URLSearchParams(parameters)}` : "";
  const response = await fetch(`api/${path}${query}`, { headers, signal });
  if (!response.ok) throw new Refusal(response.status, (await response.json()).error);
  return response;
}

// Numbers arrive as their digits: a double would round long ids, and drop a decimal's scale.
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

async function read(path, parameters) {
  const text = await (await request(path, parameters)).text();
  return JSON.parse(text.replace(STRING_OR_NUMBER, (t) => (t[0] === '"' ? t : `"${t}"`)));
}

const pathOf = (view) => `views/${encodeURIComponent(view.name)}`;

export const readViews = async () => (await read("views")).views;
export const readRows = (view, parameters) => read(pathOf(view), parameters);
export const readProfile = (id) => read(`profiles/${encodeURIComponent(id)}`);
export const readGroups = (view, limit) =>
  read(`groups/${encodeURIComponent(view.name)}`, [["limit", limit]]);

export const groupParameters = (values) => values.map((value) => ["group", value ?? "\\N"]);

export async function download(view) {
  const csv = await (await request(pathOf(view), [["format", "csv"]])).blob();
  const byteOrderMark = "\uFEFF"; // without it, Excel does not read UTF-8
  const href = URL.createObjectURL(new Blob([byteOrderMark, csv], { type: csv.type }));
  html("a", { href, download: `${view.name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Yields [name, data] until the stream ends. EventSource would do, if it could send the token.
export async function* events(signal) {
  const response = await request("events", [], signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = "", chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (pending + chunk.value).split("\n\n");
    pending = blocks.pop();
    for (const block of blocks) {
      const [, name, data] = block.match(/^event: (\w+)\ndata: (.*)$/s);
      yield [name, JSON.parse(data)];
    }
  }
}
