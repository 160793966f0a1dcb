// Keeps the page current: when the daemon says that something changed, it is fetched again.

import { discardDrafts, restoreDrafts } from "./drafts.js";
import { morph } from "./morph.js";

const { base } = document.body.dataset;
const LINGER = 60_000;
const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function showConnected(connected) {
  const link = document.getElementById("link");
  link.dataset.state = connected ? "live" : "lost";
  link.textContent = connected ? "Live" : "Offline";
  document.getElementById("offline").hidden = connected;
}

export function dismiss(card) {
  discardDrafts(card);
  card.remove();
}

// Show what became of a question. An answer that was not sent stays there, to be copied.
export async function settle(card) {
  if (card.matches(".settled")) return;
  const response = await fetch(card.dataset.outcome).catch(() => null);
  const outcome = response?.ok && parse(await response.text()).querySelector(".outcome");
  if (!outcome || card.matches(".settled") || card.querySelector("[aria-busy]")) return;
  const field = card.querySelector("textarea");
  if (card.contains(document.activeElement) && !field.value) card.focus({ preventScroll: true });
  field.form.classList.toggle("unsent", field.value !== "");
  card.querySelector(".answer").prepend(outcome);
  card.classList.add("settled");
  if (field.value) return;
  do await sleep(LINGER);
  while (card.parentElement?.matches(":hover"));
  card.remove();
}

async function load() {
  const response = await fetch(location.href);
  const fresh = parse(await response.text());
  if (!fresh.getElementById("main")) throw new Error(response.statusText);
  for (const part of document.querySelectorAll("[data-live]")) {
    morph(part, fresh.getElementById(part.id), settle);
  }
  document.title = fresh.title;
  restoreDrafts();
}

let stale = false;
let loading = false;

// One fetch at a time, with a rest in proportion, so that a slow page cannot hog the daemon.
export async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale) {
    stale = false;
    const began = performance.now();
    await load().then(() => showConnected(true), () => showConnected(false));
    await sleep(Math.max(document.hidden ? 3000 : 300, 8 * (performance.now() - began)));
  }
  loading = false;
}

// A browser allows a host only six connections, so one tab listens and tells the others.
export function follow() {
  const tabs = new BroadcastChannel(base);
  const hear = (changed) => (changed ? refresh() : showConnected(false));
  const tell = (changed) => (tabs.postMessage(changed), hear(changed));
  tabs.onmessage = ({ data }) => hear(data);
  navigator.locks.request(base, async () => {
    for (;;) {
      const source = new EventSource(`${base}/live`);
      source.onmessage = () => tell(true);
      await new Promise((done) => (source.onerror = done));
      source.close();
      tell(false);
      await sleep(1000);
    }
  });
  refresh(); // for what changed while this page was on its way
}
