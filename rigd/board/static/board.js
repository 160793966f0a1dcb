import { restoreDrafts } from "./drafts.js";
import { openDialog, toast } from "./forms.js";
import "./keys.js";
import { dismiss, follow } from "./live.js";

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.theme = root.dataset.theme = other === system ? "" : other;
}

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button[type=button]");
  if (!button) return;
  const { dataset } = button;
  if (button.id === "theme") switchTheme();
  if ("dialog" in dataset) openDialog(dataset.dialog, dataset);
  if ("close" in dataset) button.closest("dialog").close();
  if ("dismiss" in dataset) dismiss(button.closest(".question"));
  if ("copy" in dataset) {
    await navigator.clipboard.writeText(dataset.copy);
    toast("Copied");
  }
});

document.addEventListener("mouseover", ({ target }) => {
  if (target.matches("time")) target.title = new Date(target.dateTime).toLocaleString();
});

// A long chain of handoffs can push the row itself out of its own picture.
for (const node of document.querySelectorAll(".node.itself")) {
  const [frame, box] = [node.closest(".family"), node.getBoundingClientRect()];
  frame.scrollLeft = box.x + box.width / 2 - frame.offsetLeft - frame.offsetWidth / 2;
}

restoreDrafts();
follow();
