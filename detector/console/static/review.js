// The queue of sessions that wait for a label, in groups of look-alikes.

import { act, button, isShortcut } from "./actions.js";
import { isRefusal, read, withQuery, write } from "./api.js";
import { h } from "./dom.js";
import { go, query } from "./frame.js";
import { linked } from "./links.js";
import { copyable, filterMenu, nothingListed, pager, tag } from "./parts.js";
import { reasons, sessionTable, timeOf, traitsOf } from "./session.js";
import { briefAddress, counted, nextRetrain, outcomeOf, route, whole } from "./words.js";

const PAGE = 50;
const RELOAD_SECONDS = 10;
const KEPT_UNDOS = 50;
const REASONS = {
  ambiguous: "The model was unsure of it.",
  unfamiliar: "It has a value that training never saw.",
  audit: "Picked at random, to catch confident mistakes.",
};
const STEPS = { j: [1, 0], ArrowDown: [1, 0], k: [-1, 0], ArrowUp: [-1, 0], l: [0, 1], ArrowRight: [0, 1], h: [0, -1], ArrowLeft: [0, -1] };

const undos = JSON.parse(sessionStorage.undos ?? "[]");

let groups = []; // they keep their places, so that nothing moves under the reviewer's hands
let listedFor, hasMore, revealed;
let shown = null; // {group, at, why}: only the reviewer changes it, so that a label goes to what they saw
let wanted = null; // {index, at, sessionId}: what to show next

const clamp = (index, list) => Math.max(0, Math.min(index, list.length - 1));
const placeOf = (id) => groups.findIndex((group) => group.id === id);
const choose = (index, at = 0, sessionId = null) => void (wanted = { index, at, sessionId });

export async function view({ learning }) {
  await list();
  if (wanted || !shown) shown = await open(wanted ?? { index: 0, at: 0 });
  wanted = null;
  const hint = (next, previous, text) => h("span.note.wide", h("kbd", next), " ", h("kbd", previous), ` ${text}`);
  const filter = filterMenu("reason", "Every reason", Object.keys(REASONS).map((each) => [each, `Only ${each}`]));
  return [
    h(
      ".row.apart",
      h(".row", h("h1", "Review"), filter, hint("J", "K", "next and previous group"), hint("L", "H", "next and previous look-alike")),
      button("Undo", undo, { shortcut: "U", disabled: !undos.length }),
    ),
    h(
      ".progress.card.row",
      h(`b.dot.${learning.fitting ? "serving" : "neutral"}`, nextRetrain(learning)),
      learning.latest.outcome !== "trained" && h("a.muted", { href: "/models" }, outcomeOf(learning.latest)),
    ),
    shown
      ? h(".review", h(".stack.tight", h(".queue.card.flush", groups.map(queueItem)), pager(PAGE, Math.min(PAGE, groups.length), { more: hasMore })), detail(shown))
      : h("section.card", nothingListed("Nothing to review", whyEmpty(learning))),
  ];
}

async function list() {
  const path = withQuery("/reviews", { ...query, limit: PAGE + 1 });
  if (wanted && path === listedFor && groups.length > 1) return; // a reviewer never waits for the sorting of a long queue
  const found = await read(path, { seconds: RELOAD_SECONDS });
  if (path !== listedFor) [listedFor, groups, shown] = [path, [], null];
  const listed = found.slice(0, PAGE);
  const staying = groups.filter(({ id }) => wanted || id === shown?.group.id || listed.some((each) => each.id === id));
  groups = [...new Map([...staying, ...listed].map((group) => [group.id, group])).values()];
  hasMore = found.length > PAGE;
}

/** A group that turns out to have been labelled leaves the queue, and the next takes its place. */
async function open({ index, at, sessionId }) {
  if (!groups.length) return null;
  const place = clamp(index, groups);
  const group = await read(withQuery(`/reviews/${groups[place].id}`, { reason: query.reason }), { seconds: 0 });
  groups.splice(place, 1, ...(group.size ? [group] : []));
  if (!group.size) return open({ index, at: 0 });
  at = clamp(sessionId ? group.sessions.findIndex(({ id }) => id === sessionId) : at, group.sessions);
  const why = await read(`/sessions/${encodeURIComponent(group.sessions[at].id)}`).catch((error) => error);
  return { group, at, why };
}

function whyEmpty({ enabled, replay_answers }) {
  if (!enabled) return "The service was started with --no-learn, so it asks for no labels.";
  if (replay_answers) return "The replayed records carry their own labels, which answer each request. Sessions without labels will wait here.";
  return "No request is open. Workers ask about a few sessions an hour, as traffic comes.";
}

function queueItem({ id, size, sessions: [first] }) {
  const isShown = id === shown.group.id;
  return h(
    "button.choice",
    { "data-key": id, "aria-current": isShown, tabindex: isShown ? 0 : -1, onclick: () => act(() => choose(placeOf(id))) },
    h("span.line", h("b.clipped", { title: route(first) }, briefAddress(route(first))), h("span.count", size > 1 && `×${whole(size)}`)),
    h("span.line", h("span.note.clipped", [...first.traits, `score ${first.score.toFixed(2)}`].join(" · ")), first.reason in REASONS && tag(first.reason)),
  );
}

function detail({ group, at, why }) {
  const { sessions, size } = group;
  const [session, count] = [sessions[at], sessions.length];
  const every = count === 1 ? "Only this" : count === 2 ? "Both" : count < size ? `These ${count}` : `All ${count}`;
  const buttons = (textOf, chosen, modifier) =>
    ["Benign", "Malicious"].map((name) => {
      const [tone, shortcut] = [name.toLowerCase(), modifier + name[0]];
      return button(textOf(name), () => label(group, at, chosen, tone), { tone, shortcut, key: shortcut });
    });
  const choice = (each) => ({
    class: "choice",
    "aria-current": each === session,
    onclick: ({ target }) => target.closest("a, button") || act(() => choose(placeOf(group.id), 0, each.id)),
  });
  return h(
    "section.card.stack",
    h(
      "",
      { "aria-live": "polite" },
      h("h2.headline", linked(route(session), session.sensor)),
      h("p.muted", session.uid && copyable(session.uid), " ", [traitsOf(session), timeOf(session), REASONS[session.reason]].filter(Boolean).join(" · ")),
    ),
    h(
      ".row.apart",
      h(".row", buttons((name) => name, [session], "")),
      h(".row", { hidden: count === 1 }, buttons((name) => `${every} ${name.toLowerCase()}`, sessions, "Shift+")),
    ),
    h(".ruled.stack", why instanceof Error ? h("p.sentence", why.message) : reasons(why)),
    count > 1 && h(
      ".stack.tight.ruled",
      h("h3", `${size > count ? `${count} of ` : ""}${counted(size, "look-alike")}`),
      h(".look-alikes", { tabindex: 0, role: "group", "aria-label": "Look-alikes" }, sessionTable(sessions, choice)),
    ),
  );
}

/** The hub refuses these if someone else has changed a label since it `was` what this page knows. */
const send = (ids, label, was) => write("/labels", ids.map((id) => ({ id, label, was })));

async function label(group, at, sessions, name) {
  const ids = sessions.map(({ id }) => id);
  await send(ids, name, null).finally(() => choose(placeOf(group.id), at));
  undos.push({ groupId: group.id, ids, name });
  keepUndos();
  return `Labelled ${counted(ids.length, "session")} ${name}`;
}

async function undo() {
  const { groupId, ids, name } = undos.at(-1);
  const forget = () => (undos.pop(), keepUndos());
  await send(ids, null, name).then(forget, (error) => {
    if (isRefusal(error)) forget();
    throw error;
  });
  if (placeOf(groupId) < 0) groups.splice(Math.max(0, placeOf(shown?.group.id)), 0, { id: groupId });
  choose(placeOf(groupId), 0, ids[0]);
  return `Took back ${counted(ids.length, "label")}`;
}

const keepUndos = () => (sessionStorage.undos = JSON.stringify(undos.slice(-KEPT_UNDOS)));

/** Scroll each list to what was just chosen. */
export function drawn() {
  if (shown === revealed) return;
  revealed = shown;
  for (const list of document.querySelectorAll(".queue, .look-alikes")) {
    const current = list.querySelector("[aria-current=true]");
    const [row, box] = [current, list].map((each) => each.getBoundingClientRect());
    list.scrollTop += Math.min(0, row.top - box.top) + Math.max(0, row.bottom - box.bottom);
    if (document.activeElement.matches(".queue .choice") && list.matches(".queue")) current.focus();
  }
}

addEventListener("keydown", (event) => {
  const [down, along] = STEPS[event.key] ?? STEPS[event.key.toLowerCase()] ?? [];
  if (down === undefined || !shown || !isShortcut(event)) return;
  event.preventDefault();
  act(() => {
    const [index, offset] = [placeOf(shown.group.id) + down, Number(query.offset ?? 0)];
    if (index >= groups.length && hasMore) return go({ offset: offset + PAGE });
    if (index < 0 && offset) return choose(PAGE - 1), go({ offset: Math.max(0, offset - PAGE) });
    choose(index, along && shown.at + along);
  });
});
