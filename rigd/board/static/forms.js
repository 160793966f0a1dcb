// Sends forms without leaving the page, and opens the dialogs that hold some of them.

import { discardDrafts } from "./drafts.js";
import { refresh, settle } from "./live.js";

const { base } = document.body.dataset;
const OVERTAKEN = ["already_resolved", "already_closed", "question_changed", "wrong_state"];
const UNREACHABLE = { message: "the daemon did not answer. It is safe to try again" };
const unanswered = new Map(); // requests whose fate is unknown, and their idempotency keys
let toastTimer;

export function toast(words) {
  const element = document.getElementById("toast");
  element.textContent = words;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 2000 + 50 * words.length);
}

async function post(url, body) {
  const request = `${url}?${body}`;
  if (!unanswered.has(request)) unanswered.set(request, `auto:${crypto.randomUUID()}`);
  try {
    const headers = { "Idempotency-Key": unanswered.get(request) };
    const response = await fetch(url, { method: "POST", body, headers });
    const reply = await response.json();
    if (response.status < 500) unanswered.delete(request);
    return reply;
  } catch {
    return { error: UNREACHABLE };
  }
}

function complain(form, error) {
  const words = error ? `${error.message.replace(/^[a-z](?=[a-z]* )/, (a) => a.toUpperCase())}.` : "";
  const place = form.closest(".question, dialog")?.querySelector(".problem");
  if (place) Object.assign(place, { textContent: words, hidden: !error });
  else if (error) toast(words);
}

async function send(form, submitter) {
  const body = new URLSearchParams(new FormData(form, submitter));
  form.ariaBusy = true;
  const { error, item } = await post(form.action, body);
  form.ariaBusy = null;
  complain(form, error);
  if (!error) {
    discardDrafts(form);
    form.reset();
    form.closest("dialog")?.close();
    if (form.dataset.then === "show") return location.assign(`${base}/rows/${item.id}`);
    if (form.dataset.then === "leave") return location.assign("/");
    if (form.dataset.done) toast(form.dataset.done);
  }
  const card = form.closest(".question");
  if (card && (!error || OVERTAKEN.includes(error.code))) settle(card);
  refresh();
}

export function openDialog(name, { about = "", fields = "{}" } = {}) {
  const dialog = document.getElementById(name);
  const form = dialog.querySelector("form");
  if (form) {
    const values = Object.entries(JSON.parse(fields));
    // What was typed about one row must not be sent about another.
    if (values.some(([field, value]) => form.elements[field].value !== `${value}`)) form.reset();
    for (const [field, value] of values) form.elements[field].value = value;
    form.querySelector(".about").textContent = about;
    complain(form, null);
  }
  dialog.showModal();
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  event.preventDefault();
  if (!event.target.ariaBusy) send(event.target, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches(".filters select")) target.form.submit();
});
