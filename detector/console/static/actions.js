// Buttons and keys. Whatever a person does happens once, and to what they could see.

import { h, refresh } from "./dom.js";
import { draw } from "./frame.js";

const REPEAT_MILLISECONDS = 400;
const TOAST_MILLISECONDS = 5000;
const FAULT_MILLISECONDS = 15_000;

const main = document.querySelector("main");
const toastElement = document.getElementById("toast");
const justDone = new Set();
let working = false;
let fading;

/**
 * Do `work`, show the text that it returns or the error that it throws, and redraw.
 * It is dropped if the page has not caught up with the last action, or if one of the same `name` has only just begun.
 */
export async function act(work, name) {
  if (working || justDone.has(name)) return;
  const showBusy = () => (main.ariaBusy = working || justDone.size > 0);
  if (name) {
    justDone.add(name);
    setTimeout(() => (justDone.delete(name), showBusy()), REPEAT_MILLISECONDS);
  }
  working = true;
  showBusy();
  try {
    const done = await work();
    if (typeof done === "string") toast(done);
  } catch (error) {
    toast(error.message, "failed");
  }
  await draw();
  working = false;
  showBusy();
}

/** A button that acts. A `shortcut`, such as "Shift+B", presses it too. */
export function button(text, work, { tone = "plain", shortcut, disabled, pressed, key = text } = {}) {
  const attributes = {
    type: "button",
    "data-key": key,
    "aria-pressed": pressed?.toString(),
    "aria-keyshortcuts": shortcut,
    "aria-disabled": Boolean(disabled), // a button that is truly disabled would drop the focus
    onclick: () => disabled || act(work, key),
  };
  const hint = shortcut && h("kbd.wide", { "aria-hidden": true }, shortcut.replace("Shift+", "⇧"));
  return h(`button.${tone}`, attributes, text, hint);
}

function toast(text, tone = "") {
  toastElement.className = `sentence ${tone}`;
  refresh(toastElement, text);
  clearTimeout(fading);
  fading = setTimeout(() => refresh(toastElement), tone ? FAULT_MILLISECONDS : TOAST_MILLISECONDS);
}

export const isShortcut = ({ ctrlKey, metaKey, altKey, target }) =>
  !(ctrlKey || metaKey || altKey || target.matches("input, select"));

// The second click of a double click may land on whatever the first one brought up.
main.addEventListener(
  "click",
  (event) => {
    if (event.detail > 1 && event.target.closest("button")) event.preventDefault(), event.stopPropagation();
  },
  { capture: true },
);

addEventListener("keydown", (event) => {
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if (event.repeat || !isShortcut(event)) return;
  const pressed = `${event.shiftKey ? "Shift+" : ""}${event.key.toUpperCase()}`;
  main.querySelector(`[aria-keyshortcuts~="${CSS.escape(pressed)}"]`)?.click();
});
