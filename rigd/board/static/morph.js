// Makes part of the page match a fresh copy of it, leaving alone whatever a person is doing there.

const keyOf = (node) => node.getAttribute?.("id") || null;
const isTypedIn = (node) => node.matches?.("textarea, select, input:not([type=hidden])");
// A question stays once it is settled, so that the cards below do not slide under the pointer.
const isHeld = (node) => node.matches?.("[data-outcome]");

export function morph(old, fresh, onGone) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (isTypedIn(old) || old.matches("[data-own], [aria-busy], .settled")) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  morphChildren(old, fresh, onGone);
}

// Moving an element would drop its focus, so what is gone goes first and the rest stays put.
function morphChildren(parent, freshParent, onGone) {
  const wanted = [...freshParent.childNodes];
  const wantedKeys = new Set(wanted.map(keyOf));
  const keyed = new Map();
  const spare = [];
  const held = new Set();
  for (const child of [...parent.childNodes]) {
    const key = keyOf(child);
    if (!key) spare.push(child);
    else if (wantedKeys.has(key)) keyed.set(key, child);
    else if (isHeld(child)) held.add(child);
    else child.remove();
  }
  const placed = wanted.map((fresh) => {
    const at = keyOf(fresh) ? -1 : spare.findIndex((child) => child.nodeName === fresh.nodeName);
    const old = at < 0 ? keyed.get(keyOf(fresh)) : spare.splice(at, 1)[0];
    if (old) morph(old, fresh, onGone);
    return old ?? fresh;
  });
  for (const child of spare) child.remove();

  // Only elements count as being in place: it is the text between them that moves.
  let next = parent.firstChild;
  for (const node of placed) {
    const isElement = node.nodeType === Node.ELEMENT_NODE;
    while (next && next !== node && (held.has(next) || (isElement && !next.tagName))) {
      next = next.nextSibling;
    }
    if (next === node) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  held.forEach(onGone);
}
