// Makes an element like a fresh copy of it by the smallest changes, which keeps focus, selection and scrolling.
// What is marked data-keep belongs to a script, and is left alone.

const matches = (old, fresh) => old.nodeName === fresh.nodeName && (old.id ?? "") === (fresh.id ?? "");

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);

  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    let found = next;
    // Only an id is worth looking ahead for.
    while (found && node.id && !matches(found, node)) found = found.nextSibling;
    if (!found || !matches(found, node)) {
      old.insertBefore(node, next);
      continue;
    }
    while (next !== found) next = dropped(next);
    morph(found, node);
    next = found.nextSibling;
  }
  while (next) next = dropped(next);
}

function dropped(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}
