// Changes the page in place. A node that stays keeps its focus, scroll position, selection and typed text.

/** The browser's own: an open menu, and the place of a bar. */
const kept = new Set(["open", "style"]);

/** A node's match is the one with its id or, with none, the next of its kind. @param {Node} node */
const keyOf = (node) => `${node.nodeName}#${node instanceof Element ? (node.getAttribute("id") ?? "") : ""}`;

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof CharacterData) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !kept.has(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !kept.has(name)) old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
}

/** @param {Node} old @param {Node} fresh is used up */
export function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = spare.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  // Moving an element loses its state, so text makes way for it.
  let next = old.firstChild;
  for (const node of wanted) {
    while (node instanceof Element && next instanceof Text) {
      const text = next;
      next = next.nextSibling;
      text.remove();
    }
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}
