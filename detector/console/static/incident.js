// One incident: why it was raised, its evidence, and a person's answer to it.

import { button } from "./actions.js";
import { allowlistForm } from "./allowlist.js";
import { read, withQuery, write } from "./api.js";
import { rhythmChart, timelineChart } from "./chart.js";
import { h } from "./dom.js";
import { statusTags } from "./incident-table.js";
import { hostLink, incidentLink, linked } from "./links.js";
import { bars, card, facts, tag } from "./parts.js";
import { reasons, sessionTable } from "./session.js";
import { counted, moment, span, whole } from "./words.js";

const LEAST_SESSIONS_OF_A_RHYTHM = 5;
const ANSWERS = {
  attack: ["An attack", "Keeps it open", "malicious"],
  "false-alarm": ["False alarm", "Dismisses it", "benign"],
  expected: ["Expected here", "Dismisses it, and teaches the model nothing."],
};

export async function incidentPage(id, filters) {
  const path = `/incidents/${encodeURIComponent(id)}`;
  const detail = await read(path);
  const { incident, timeline, starts, distinct, samples, latest, allow } = detail;
  const { title, severity, reason, sensor, answer, behaviour } = incident;
  return [
    h("p", h("a", { href: withQuery("/incidents", filters) }, "← Incidents")),
    h(".row", h("h1", linked(title, sensor)), tag(severity), statusTags(incident)),
    h(
      ".with-aside",
      h("section.card.stack", h("p.lead.sentence", linked(reason, sensor)), background(detail), factsOf(incident, detail.top.ports)),
      answerCard(`${path}/answer`, detail),
    ),
    answer && answer !== "attack" &&
      card("Keep this traffic from raising another alert?", "An empty part matches anything. Verdicts do not change.", await allowlistForm(allow, [behaviour])),
    h(
      ".columns",
      distinct.sources === 1 && starts.length >= LEAST_SESSIONS_OF_A_RHYTHM && card("Rhythm", ...rhythmChart(starts, severity)),
      timeline.length > 1 && card("Timeline", ...timelineChart(timeline, severity)),
    ),
    h(".columns", { "--least": "300px" }, Object.keys(detail.top).map((name) => commonest(name, detail))),
    samples.length > 0 && card("Sample sessions", "Search the sensor’s own logs for a session’s uid to see the rest of it", sessionTable(samples)),
    latest && card("The classifier’s view of the latest sample", null, reasons(latest)),
  ];
}

function factsOf({ source, target, sensor, name, technique, sessions, first, last, score }, ports) {
  const href = technique && `https://attack.mitre.org/techniques/${technique.replace(".", "/")}/`;
  return facts({
    Source: source && hostLink(source, sensor),
    Target: target && hostLink(target, sensor),
    Name: name,
    Port: ports.length === 1 && ports[0][0],
    Sensor: sensor,
    "ATT&CK technique": href && h("a", { href, rel: "noreferrer" }, technique),
    Sessions: `${whole(sessions)} in ${span(last - first)}`,
    Score: score.toFixed(2),
    "First seen (UTC)": moment(first),
    "Last seen (UTC)": moment(last),
  });
}

const background = ({ alerts, silenced_by, earlier }) => [
  alerts.length > 0 && h("p", h("b", "The sensor alerted too: "), alerts.join("; ")),
  silenced_by?.entry_id && h("p", "It raised no alert, since an entry of the ", h("a", { href: "/incidents" }, "allowlist"), " covers it."),
  silenced_by?.incident_id && h("p", "It raised no alert, since it looks like ", incidentLink(silenced_by.incident_id, "an incident that was dismissed"), "."),
  earlier && h("p", "It is clearly new or larger than ", incidentLink(earlier, "an incident that was dismissed"), "."),
];

function answerCard(path, { incident, teaches }) {
  const report = (what) => ({ labelled, unlabelled }) =>
    [what, labelled && `labelled ${counted(labelled, "session")}`, unlabelled && `took back ${counted(unlabelled, "label")}`].filter(Boolean).join("; ");
  const choice = ([answer, [text, effect, label]]) => [
    button(text, () => write(path, { answer }).then(report(`Answered “${text}”`)), { pressed: incident.answer === answer }),
    h("span.note", effect, label && (teaches ? `, and labels up to ${counted(teaches, "sample")} ${label}.` : ".")),
  ];
  const undo = () => write(path, undefined, "DELETE").then(report("Undid the answer"));
  return card(
    "What is this?",
    incident.answer && button("Undo", undo),
    h(".answers", Object.entries(ANSWERS).map(choice)),
  );
}

function commonest(name, { top, distinct, incident }) {
  const row = ([value, count]) => [linked(value || "unknown", incident.sensor), count / incident.sessions, whole(count)];
  const aside = distinct[name] > top[name].length && `The busiest ${top[name].length} of ${whole(distinct[name])}`;
  return distinct[name] > 1 && card(name[0].toUpperCase() + name.slice(1), aside, bars(top[name].map(row)));
}
