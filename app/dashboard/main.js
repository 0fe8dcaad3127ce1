// Follows the server's events, and keeps the page in step with them.

import * as api from "./api.js";
import { Card } from "./card.js";
import { byId, html, setText } from "./dom.js";
import { tile } from "./figures.js";
import * as format from "./format.js";
import { isTile, study } from "./layout.js";
import { isShowingStatus, showProfile, showStatus } from "./panels.js";

const SILENCE_MILLISECONDS = 5000; // the server speaks at least once a second
const RETRY_MILLISECONDS = 1000;
const TILES_MIN = 3; // with fewer, the rows read so far fill their line

let input = null;
let cards = new Map();
let described = "";
let status = null;
let statusTime = 0;

async function layOut() {
  const views = await api.readViews();
  if (described === JSON.stringify(views)) return;
  described = JSON.stringify(views);

  const shown = views.filter(({ kind }) => kind !== "tags").map((view) => new Card(study(view)));
  const elements = (tiles) => shown.filter((c) => isTile(c.view) === tiles).map((c) => c.element);
  cards = new Map(shown.map((card) => [card.view.name, card]));
  byId("tiles").replaceChildren(...elements(true));
  byId("cards").replaceChildren(...elements(false));
  byId("search").hidden = shown.length === views.length;
  input = null;
}

function showInput(tables) {
  if (!input && byId("tiles").children.length < TILES_MIN) {
    input = tile({ labels: [], measures: tables });
    const heading = html("div", { class: "heading" }, html("h2", {}, "Rows read"));
    byId("tiles").prepend(html("section", {}, heading, html("div", { class: "body" }, input.element)));
  }
  input?.draw([Object.fromEntries(tables.map(({ name, rows }) => [name, rows]))]);
}

function showState(state, detail, warning = "") {
  const [word, more] = byId("state").children;
  document.body.dataset.state = state;
  setText(word, format.title(state));
  setText(more, detail);
  setText(byId("warning"), warning);
  byId("warning").hidden = !warning;
}

const age = () => format.ago(status.age_seconds + (Date.now() - statusTime) / 1000);

function showTrouble(cause) {
  if (status) showState("offline", age(), `These numbers were last updated ${age()}. ${cause}`);
  else showState("waiting", "", cause);
}

function showFreshness() {
  if (status.state === "disconnected") {
    return showState("disconnected", "", `These numbers may be out of date. ${status.outage}.`);
  }
  if (status.state === "stale") {
    const warning = `These numbers were last updated ${age()}. The pipeline has stopped publishing.`;
    return showState("stale", age(), warning);
  }
  if (status.state === "finished") return showState("finished", age());
  const behind = status.lag > 0 && `${format.short(status.lag)} behind`;
  const rate = status.rows_per_second > 0 && `${format.short(status.rows_per_second)} rows/s`;
  showState("live", [rate, behind, age()].filter(Boolean).join(" · "));
}

const HANDLERS = {
  views: layOut,
  change: ({ views }) => views.forEach((name) => cards.get(name)?.markChanged()),
  unavailable: ({ error }) => showTrouble(`${error}.`),
  status(data) {
    status = data;
    statusTime = Date.now();
    document.title = `${status.pipeline} · tally`;
    setText(byId("pipeline"), status.pipeline);
    for (const view of status.views) cards.get(view.name)?.setStatus(view);
    showInput(status.tables);
    showFreshness();
    if (isShowingStatus()) showStatus(status);
  },
};

// A hidden tab hangs up, because a browser allows itself only six connections to a server.
async function listen() {
  const line = new AbortController();
  const hangUp = () => line.abort();
  document.addEventListener("visibilitychange", hangUp, { signal: line.signal });
  let silence = setTimeout(hangUp, SILENCE_MILLISECONDS);
  try {
    for await (const [name, data] of api.events(line.signal)) {
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MILLISECONDS);
      await HANDLERS[name]?.(data);
    }
  } finally {
    hangUp();
  }
}

const next = (target, type) =>
  new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

async function signIn() {
  const form = byId("sign-in");
  setText(form.querySelector("p"), api.token.get() ? "That token was not accepted." : "");
  showState("locked", "");
  form.hidden = false;
  byId("token").focus();
  await next(form, "submit");
  api.token.set(byId("token").value.trim().replace(/[^!-~]/g, "?"));
  form.reset();
  form.hidden = true;
}

async function follow() {
  for (;;) {
    const error = await listen().catch((caught) => caught);
    if (error?.status === 401) {
      await signIn();
    } else if (document.hidden) {
      await next(document, "visibilitychange");
    } else {
      showTrouble(error instanceof api.Refusal ? `${error.message}.` : "tally is not answering.");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
    }
  }
}

byId("sign-in").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  showProfile(event.target.querySelector("input").value.trim());
});
byId("state").addEventListener("click", () => status && showStatus(status));
follow();
