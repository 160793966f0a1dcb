// What is typed in a text area with an id outlasts a reload, and a visit to another page.

const keyOf = (field) => `draft:${field.id}`;

export function restoreDrafts() {
  for (const field of document.querySelectorAll("textarea[id]")) {
    field.value ||= sessionStorage.getItem(keyOf(field)) ?? "";
  }
}

export function discardDrafts(within) {
  for (const field of within.querySelectorAll("textarea[id]")) {
    field.value = "";
    sessionStorage.removeItem(keyOf(field));
  }
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("textarea[id]")) sessionStorage.setItem(keyOf(target), target.value);
});
