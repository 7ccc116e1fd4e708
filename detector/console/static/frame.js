// What surrounds every page. A page is a module whose `view(overview)` reads what it needs and returns its content.

import { NO_ANSWER, isRefusal, read } from "./api.js";
import { h, refresh } from "./dom.js";
import { short } from "./words.js";

const PATIENCE_MILLISECONDS = 4000;

/** The page's filters. Its address holds them, so Back and links keep them. */
export const query = Object.fromEntries([...new URLSearchParams(location.search)].filter(([, value]) => value));

/** Whether sessions come from a sensor, and so there are hosts and incidents. It is known before any `view`. */
export let hasHosts = false;

const main = document.querySelector("main");
const byId = (id) => document.getElementById(id);
const warn = (text) => refresh(byId("trouble"), text);
const outOfDate = (why) => `This page is out of date, since ${why}. Trying again…`;

let drawing = Promise.resolve();

/** Bring the page up to date, after any drawing that is under way. */
export const draw = () => (drawing = drawing.then(drawNow));

async function drawNow() {
  const impatience = setTimeout(() => warn(outOfDate(NO_ANSWER)), PATIENCE_MILLISECONDS);
  const named = location.pathname.slice(1);
  try {
    const [overview] = await Promise.all([read("/overview", { seconds: 1 }), named && import(`./${named}.js`)]);
    hasHosts = overview.open_incidents !== null;
    const name = named || (hasHosts ? "hosts" : "overview");
    drawHeader(name, overview);
    const page = await import(`./${name}.js`);
    refresh(main, await page.view(overview).catch(wayBack));
    page.drawn?.();
    document.title = `${main.querySelector("h1").textContent} · detector`;
    warn(overview.unready && `Not scoring: ${overview.unready}`);
  } catch (error) {
    const isWaiting = error.status === 503 && !byId("serving").textContent;
    warn(isWaiting ? error.message : outOfDate(error.message));
    if (isWaiting) refresh(main, notice("The console cannot open yet", "The reason is above. This page tries again by itself."));
  } finally {
    clearTimeout(impatience);
  }
}

function drawHeader(name, { learning, open_incidents }) {
  const nav = document.querySelector("nav");
  nav.hidden = false;
  nav.querySelector(`[href="/${name}"]`).ariaCurrent = "page";
  for (const link of nav.querySelectorAll(".of-sensors")) link.hidden = !hasHosts;
  refresh(byId("open-requests"), learning.open_requests > 0 && short(learning.open_requests));
  refresh(byId("open-incidents"), open_incidents > 0 && short(open_incidents));
  const marks = [learning.serving.pinned && "pinned", learning.provisional && "provisional"];
  refresh(byId("serving"), [`Model ${learning.model}`, ...marks].filter(Boolean).join(" · "));
}

const notice = (title, why, ...more) => h("section.card.empty", h("h1", title), h("p.sentence", why), more);

function wayBack(error) {
  if (!isRefusal(error)) throw error;
  const link = location.search
    ? h("a", { href: location.pathname }, "Go back to the whole list")
    : h("a", { href: "/" }, "Go to the first page");
  return notice("This page cannot be shown", error.message, link);
}

/** Change some filters, and return to the first page unless `offset` is one of them. */
export function go(changes) {
  for (const [name, value] of Object.entries({ offset: null, ...changes })) {
    if (value) query[name] = value;
    else delete query[name];
  }
  history.replaceState(null, "", `?${new URLSearchParams(query)}`);
  return draw();
}
