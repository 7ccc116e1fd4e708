// The allowlist, and the form that adds to it.

import { act, button } from "./actions.js";
import { isRefusal, read, write } from "./api.js";
import { h } from "./dom.js";
import { draw } from "./frame.js";
import { statusTags } from "./incident-table.js";
import { incidentLink, linked } from "./links.js";
import { card, select, table, tag } from "./parts.js";
import { counted, moment, whole } from "./words.js";

const DAY_MILLISECONDS = 86_400_000;
const TERMS = [["7", "For a week"], ["30", "For 30 days"], ["", "For ever"]];
const MATCHED_BY = ["network", "target", "port", "behaviour", "name"];

let typed = null; // the form's fields, once a person has changed one

const until = ({ in_force, expires }) => (!in_force ? "expired" : expires ? moment(Date.parse(expires) / 1000) : "for ever");

function entryOf({ days, port, ...fields }) {
  const expires = days ? new Date(Date.now() + days * DAY_MILLISECONDS).toISOString() : null;
  return { ...fields, port: port === "" || port == null ? null : Number(port), expires };
}

async function previewOf(fields) {
  if (MATCHED_BY.every((name) => (fields[name] ?? "") === "")) return null;
  return read("/allowlist/preview", { body: entryOf({ ...fields, days: "", note: "" }) }).catch((error) => {
    if (!isRefusal(error)) throw error;
    return { fault: error.message };
  });
}

/** Only its "Replace" button overwrites an entry for the same traffic. */
export async function allowlistForm(offered, behaviours) {
  const fields = () => ({ ...offered, days: "30", ...typed });
  const preview = await previewOf(fields());
  const save = (path, done) => () => write(path, entryOf(fields())).then(() => done);

  function submit(event) {
    event.preventDefault();
    if (!preview?.existing) act(save("/allowlist", "Added to the allowlist"), "allow");
  }

  const oninput = ({ currentTarget }) => ((typed = Object.fromEntries(new FormData(currentTarget))), draw());
  const field = (title, name, attributes) => h("label", title, h("input", { name, value: fields()[name], ...attributes }));
  return h(
    "form.stack",
    { oninput, onsubmit: submit },
    h(
      ".fields",
      field("From address or network", "network", { placeholder: "any" }),
      field("To address or network", "target", { placeholder: "any" }),
      field("Port", "port", { placeholder: "any", type: "number", min: 0, max: 65535 }),
      field("Domain name", "name", { placeholder: "any" }),
      h("label", "Behaviour", select({ name: "behaviour" }, [["", "any"], ...behaviours.map((each) => [each, each])], fields().behaviour)),
      h("label", "Lasting", select({ name: "days" }, TERMS, fields().days)),
      field("Note", "note"),
    ),
    h(".preview.stack.tight", { "aria-live": "polite" }, preview && covered(preview, offered)),
    h(
      ".row",
      preview?.existing
        ? !preview.existing.from_file && button("Replace its note and term", save("/allowlist?replace=true", "Replaced the entry"))
        : h("button.primary", { "data-key": "add" }, "Add to allowlist"),
    ),
  );
}

function covered({ fault, total, incidents, existing }, { sensor }) {
  if (fault) return h("p.banner.sentence", fault);
  const more = total > incidents.length ? `, of which these are the worst ${whole(incidents.length)}` : "";
  return [
    existing && h("p", h("b", "This traffic is on the allowlist"), ` (${existing.expires && existing.in_force ? "until " : ""}${until(existing)})`, existing.note && `: ${existing.note}`),
    h("p", `It ${existing?.in_force ? "covers" : "would cover"} ${total ? counted(total, "stored incident") : "no stored incident"}${sensor ? ` at the sensor ${sensor}` : ""}${more}.`),
    incidents.map((each) => h(".row", tag(each.severity), incidentLink(each.id, each.title), statusTags(each))),
  ];
}

export async function allowlistCard({ entries, fault }, behaviours) {
  const place = (name) => (entry) => (entry[name] ? linked(entry[name].replace(/^([\d.]+)\/32$|\/128$/, "$1"), entry.sensor) : "any");
  const remove = (id) => () => write(`/allowlist/${id}`, undefined, "DELETE").then(() => "Removed from the allowlist");
  const columns = [
    ["From", place("network")],
    ["To", (entry) => [place("target")(entry), entry.name && h(".note", entry.name)]],
    ["Port", ({ port }) => port ?? "any"],
    ["Behaviour", ({ behaviour }) => behaviour ?? "any"],
    entries.some(({ sensor }) => sensor) && ["Sensor.wide", ({ sensor }) => sensor ?? "any"],
    ["Until (UTC).wide", until],
    ["Note.wide", ({ note }) => note],
    [".actions", ({ from_file, entry_id }) => (from_file ? h("span.note", "in the file") : button("Remove", remove(entry_id), { key: entry_id }))],
  ];
  return card(
    "Allowlist",
    "Traffic that raises no alert",
    fault && h("p.banner", `The file's last good entries are in force, since it cannot be read: ${fault}`),
    entries.length
      ? table(entries, ({ entry_id }) => entry_id, columns)
      : h("p.muted", "It is empty. Answering an incident “Expected here” offers an entry."),
    h("details", h("summary", "Add an entry"), await allowlistForm({}, behaviours)),
  );
}
