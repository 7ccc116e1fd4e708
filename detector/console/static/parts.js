// Pieces that the pages are made of.

import { button } from "./actions.js";
import { h } from "./dom.js";
import { go, query } from "./frame.js";
import { whole } from "./words.js";

const LONG_FACT = 20;

export const tag = (kind, text = kind) => h(`span.tag.${kind}`, text);

export const card = (title, aside, ...body) =>
  h("section.card.stack", { "data-key": title }, h(".row.apart", h("h2", title), aside && h(".note", aside)), body);

export const empty = (title, why, ...more) => h(".empty", h("h2", title), h("p", why), more);

export const bar = (share, tone = "plain") => h(`.bar.${tone}`, h("i", { "--from": 0, "--share": `${100 * share}%` }));

/** Rows of [name, share, text, tone]. */
export const bars = (rows) =>
  h(".bars", rows.map(([name, share, text, tone]) => [h("span", name), bar(share, tone), h("span.number", text)]));

/** Values by name. Those that are missing are left out. */
export function facts(values) {
  const fact = ([name, value]) => value && h((value.textContent ?? value).length > LONG_FACT ? ".long" : "", h("dt", name), h("dd", value));
  return h("dl.facts", Object.entries(values).map(fact));
}

/**
 * A row for each item. A column is [heading, cell], where the heading may end in classes, as in "Sessions.number".
 * Columns that are false are left out.
 */
export function table(items, keyOf, columns, attributes = () => ({})) {
  const shown = columns.filter(Boolean).map(([heading, cell]) => [cell, ...heading.split(".")]);
  const head = ([, title, ...classes]) => h(["th", ...classes].join("."), title || h("span.unseen", "Actions"));
  const cells = (item) => shown.map(([cell, , ...classes]) => h(["td", ...classes].join("."), cell(item)));
  const row = (item) => h("tr", { "data-key": keyOf(item), ...attributes(item) }, cells(item));
  return h("table", h("thead", h("tr", shown.map(head))), h("tbody", items.map(row)));
}

/** Options of [value, text]. */
export const select = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));

const filtering = (name) => ({ "data-key": name, "aria-label": name, oninput: ({ target }) => go({ [name]: target.value }) });

/** A menu that sets one filter. A value that only the address holds is shown too, so that it can be taken off. */
export function filterMenu(name, any, options) {
  const chosen = query[name] ?? "";
  const listed = [["", any], ...options.map((each) => (Array.isArray(each) ? each : [each, each]))];
  return select(filtering(name), listed.some(([value]) => value === chosen) ? listed : [...listed, [chosen, chosen]], chosen);
}

export const addressFilter = (name) =>
  h("input", { ...filtering(name), type: "search", placeholder: "Address or network", value: query[name] });

/** What an empty list shows: a way back if a filter or the page number emptied it, and otherwise `title` and `why`. */
export function nothingListed(title, why) {
  if (Number(query.offset)) return empty("The list ends before this page", "", button("Go to the first page", () => go({})));
  if (Object.keys(query).every((name) => ["order", "offset"].includes(name))) return empty(title, why);
  return empty("Nothing matches these filters", "", h("a", { href: location.pathname }, "Go back to the whole list"));
}

/** Previous and Next for a list that shows `count` items of `total`. Where the total is unknown, say if there are `more`. */
export function pager(pageSize, count, { total, more }) {
  const offset = Number(query.offset ?? 0);
  const hasNext = more ?? offset + count < total;
  const turn = (text, to, allowed) =>
    h("button", { "data-key": text, "aria-disabled": !allowed, onclick: () => allowed && go({ offset: to }) }, text);
  return count > 0 && (offset > 0 || hasNext) && h(
    ".pager.row.apart",
    h("span.muted", `${whole(offset + 1)} to ${whole(offset + count)}`, total && ` of ${whole(total)}`),
    h(".row", turn("Previous", Math.max(0, offset - pageSize), offset > 0), turn("Next", offset + pageSize, hasNext)),
  );
}

/** Text with a button that copies it. The clipboard's newer API is missing on a page that is served by plain HTTP. */
export function copyable(text) {
  function copy({ currentTarget }) {
    getSelection().selectAllChildren(currentTarget.previousSibling);
    document.execCommand("copy");
    currentTarget.textContent = "Copied";
  }
  return h("span.copyable", h("code", text), h("button", { "aria-label": `Copy ${text}`, onclick: copy }, "Copy"));
}
