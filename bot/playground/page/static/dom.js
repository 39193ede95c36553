// Text only ever enters the page through `h`, as text nodes. Nothing is parsed as HTML.

export const byId = (id) => document.getElementById(id);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const drawnFrom = new WeakMap();

// Shows one child per `[data, draw]` pair. A child whose data has not changed is left in place,
// so that an update elsewhere takes neither the focus nor the selection.
export function sync(parent, items) {
  const hadFocus = parent.contains(document.activeElement);
  const existing = new Map([...parent.children].map((child) => [drawnFrom.get(child), child]));
  const wanted = items.map(([data, draw]) => {
    const key = JSON.stringify(data);
    const child = existing.get(key) ?? draw();
    drawnFrom.set(child, key);
    return child;
  });
  for (const child of existing.values()) if (!wanted.includes(child)) child.remove();
  wanted.forEach((child, index) => {
    if (parent.children[index] !== child)
      parent.insertBefore(child, parent.children[index] ?? null);
  });
  if (hadFocus && !parent.contains(document.activeElement)) parent.focus({ preventScroll: true });
}

// Replaces each match of `pattern` with what `draw` makes of it, and keeps the text between.
export function weave(text, pattern, draw) {
  const parts = [];
  let position = 0;
  for (const match of text.matchAll(pattern)) {
    parts.push(text.slice(position, match.index), draw(match.groups));
    position = match.index + match[0].length;
  }
  return [...parts, text.slice(position)];
}
