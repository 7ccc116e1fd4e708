// The labels that people have given. Each can be changed or taken back.

import { button } from "./actions.js";
import { read, withQuery, write } from "./api.js";
import { h } from "./dom.js";
import { query } from "./frame.js";
import { filterMenu, nothingListed, pager, table, tag } from "./parts.js";
import { sessionColumns } from "./session.js";
import { moment } from "./words.js";

const PAGE = 25;

export async function view() {
  const { labels, total } = await read(withQuery("/labels", { ...query, limit: PAGE }));
  const sessions = labels.map(({ session, ...given }) => ({ ...session, ...given }));
  const columns = [
    ["Label.short", ({ label }) => tag(label)],
    ...sessionColumns(sessions).filter((column) => column && !/^(Sent|Received)/.test(column[0])),
    ["Labelled (UTC).number.wide", ({ labelled_at }) => h("span.muted", moment(labelled_at))],
    [".actions", changes],
  ];
  return [
    h(".row", h("h1", "Labels"), filterMenu("label", "Either label", ["benign", "malicious"]), h("span.note", "The latest first. A change counts from the next retrain.")),
    h(
      "section.card.flush",
      labels.length ? table(sessions, ({ id }) => id, columns) : nothingListed("No labels yet", "Those that you give in Review, or by answering an incident, are listed here."),
    ),
    pager(PAGE, labels.length, { total }),
  ];
}

function changes({ id, label: was }) {
  const other = was === "benign" ? "malicious" : "benign";
  const change = (label, done) => () => write("/labels", [{ id, label, was }]).then(() => done);
  return [
    button(`Make ${other}`, change(other, `Changed to ${other}`), { key: `change ${id}` }),
    button("Take back", change(null, "Took back 1 label"), { key: `take back ${id}` }),
  ];
}
