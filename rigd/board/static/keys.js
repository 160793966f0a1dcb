// The keyboard. The dialog that `?` opens lists what is here.

import { openDialog } from "./forms.js";

const focused = () => document.activeElement.closest("[data-stop]");
let afterG = false;

function step(by) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  stops[Math.max(stops.indexOf(focused()) + by, 0)]?.focus();
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  g: () => (afterG = true),
  c: () => openDialog("create"),
  r: () => (focused() ?? document).querySelector(".reply textarea")?.focus(),
  "/": () => document.querySelector("[type=search]")?.focus(),
  "?": () => openDialog("keys"),
};

function actionFor({ key, target, repeat }) {
  if (afterG) {
    afterG = false;
    const link = [...document.querySelectorAll("[data-go]")].find((a) => a.dataset.go === key);
    return () => link?.click();
  }
  // Only the question that has the focus: a stray key must not open a gate.
  if (/^[1-9]$/.test(key) && !repeat) {
    return () => focused()?.querySelectorAll(".question:not(.settled) .options button")[key - 1]?.click();
  }
  if (key === "Enter" && target.matches("[data-stop]:not(a)")) {
    return () => target.querySelector("a[href*='/rows/']")?.click();
  }
  return KEYS[key];
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const modified = event.ctrlKey || event.metaKey;
  if (event.isComposing) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Enter" && modified) target.form.requestSubmit();
    if (key === "Escape" && !target.closest("dialog")) focused() ? focused().focus() : target.blur();
  } else if (!modified && !event.altKey && !target.closest("dialog")) {
    const action = actionFor(event);
    if (action) event.preventDefault();
    action?.();
  }
});
