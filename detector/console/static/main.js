// Keeps the page up to date for as long as it can be seen.

import { draw } from "./frame.js";

const POLL_MILLISECONDS = 2000;

document.addEventListener("visibilitychange", () => document.hidden || draw());
await draw();
while (true) {
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
  if (!document.hidden) await draw();
}
