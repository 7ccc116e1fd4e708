// Incidents in a few words, for the pages that list them.

import { h } from "./dom.js";
import { hostLink, incidentLink, linked } from "./links.js";
import { empty, table, tag } from "./parts.js";
import { briefAddress, moment, whole } from "./words.js";

const ANSWERED = { attack: "confirmed", "false-alarm": "false alarm", expected: "expected" };

export const statusTags = ({ status, answer }) => [tag(status), answer && [" ", tag(answer, ANSWERED[answer])]];

const end = (word, address, sensor) => address && h("", h("span.note", word), " ", hostLink(address, sensor, briefAddress(address)));

/** The links keep the list's `filters`, for the way back. */
export const incidentTable = (incidents, filters) =>
  table(incidents, ({ id }) => id, [
    ["Severity.short", ({ severity }) => tag(severity)],
    ["Incident.rest", ({ id, title, reason, sensor }) => [incidentLink(id, h("b", title), filters), h("p.note.two-lines", linked(reason, sensor))]],
    ["Hosts.short.wide", ({ source, target, sensor }) => [end("from", source, sensor), end("to", target, sensor)]],
    ["Sessions.number.wide", ({ sessions }) => whole(sessions)],
    ["Last seen (UTC).number.wide", ({ last }) => h("span.muted", moment(last))],
    ["Status.status", statusTags],
  ]);

export function withoutSensor(title, { sessions_of }) {
  const why = `Hosts and incidents come from the logs of a sensor, such as Zeek or Suricata. This model scores ${sessions_of} sessions, whose attacks are in the malicious output.`;
  return [h("h1", title), h("section.card", empty(`These sessions make no ${title.toLowerCase()}`, why))];
}
