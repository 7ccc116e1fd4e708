// Making elements, and bringing a page up to date. A string only ever becomes a text node, never markup.

const SHAPES = new Set(["svg", "polygon", "path", "line"]);
const HANDLERS = ["onclick", "oninput", "onsubmit"];
const SET_BY_THE_READER = ["open", "tabindex"];

const nodesOf = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : new Text(child)));

/** h("a.muted", {href: "/"}, "text"). The attributes may be left out; "on..." listens and "--..." is a CSS variable. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SHAPES.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(children[0]?.constructor === Object ? children.shift() : {})) {
    if (HANDLERS.includes(name)) element[name] = value;
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * Make `parent` show `children`, changing only what differs, so that focus, selection, typing and scrolling stay.
 * If what had the focus is gone, its nearest remaining ancestor takes it, and Tab carries on from there.
 */
export function refresh(parent, ...children) {
  const chain = [];
  for (let each = document.activeElement; parent.contains(each); each = each.parentElement) chain.push(each);
  patchChildren(parent, nodesOf(children));
  const heir = chain.find((each) => each.isConnected);
  if (!heir || heir === document.activeElement) return;
  if (heir !== chain[0]) heir.tabIndex = -1;
  heir.focus({ preventScroll: true });
}

/** A node is only ever patched into one of the same identity, so a button never turns into another under the hand. */
const identity = (node) =>
  [node.nodeName, node.dataset?.key ?? node.getAttribute?.("href") ?? node.classList?.[0]].join();

function patchChildren(parent, fresh) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const wanted = fresh.map((node) => patch(spare.get(identity(node))?.shift(), node));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patch(old, fresh) {
  if (!old) return fresh;
  if (old instanceof Text) return old.data === fresh.data ? old : Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !SET_BY_THE_READER.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value; // the content security policy forbids the attribute
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, [...fresh.childNodes]);
  return old;
}
