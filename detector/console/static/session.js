// One session's score, and the reasons for it.

import { h } from "./dom.js";
import { incidentLink, linked } from "./links.js";
import { bars, copyable, table } from "./parts.js";
import { briefAddress, route, size, verdictOf } from "./words.js";

const LAST_WORDS = {
  resolver: "after the resolver",
  novelty: "as unlike training",
  finding: "with its incident",
  label: "by earlier labels",
};

function push(contribution, strongest) {
  const share = (50 * Math.abs(contribution)) / strongest;
  const [tone, from] = contribution > 0 ? ["malicious", 50] : ["benign", 50 - share];
  const title = `${contribution > 0 ? "Raises" : "Lowers"} the score by ${Math.abs(contribution).toFixed(2)}`;
  return h(`.bar.signed.${tone}`, { title, role: "img" }, h("i", { "--from": `${from}%`, "--share": `${share}%` }));
}

export function reasons({ verdict, drivers, votes, score, ensemble_score, stage, threshold, model }) {
  const columns = [
    ["Field", ({ meaning }) => h(".sentence", meaning)],
    ["This session.snug", ({ value }) => h("b", value)],
    ["Normally.snug", ({ normal }) => h("span.muted", normal)],
    ["Benign ↔ attack.short.wide", ({ contribution }) => push(contribution, Math.abs(drivers[0].contribution))],
  ];
  const { finding } = verdict.session;
  const vote = (name, value) => [name, value, value.toFixed(2), verdictOf(value, threshold)];
  const fields = Object.entries({ id: verdict.id, ...verdict.session }).map(([name, value]) => `${name}: ${value}`);
  return [
    h(
      ".reasons",
      h(
        ".stack.tight",
        h("h3", "What drove the score"),
        drivers.length ? table(drivers, ({ field }) => field, columns) : h("p.muted", "Nothing sets it apart from normal traffic."),
      ),
      h(
        ".stack.tight",
        h("h3", "Members’ votes for attack"),
        bars([
          ...Object.entries(votes).map(([name, value]) => vote(name.replaceAll("-", " "), value)),
          vote(h("b", "together"), ensemble_score),
          ...(stage in LAST_WORDS ? [vote(h("b", LAST_WORDS[stage]), score)] : []),
        ]),
        finding && h("p.note", "It is part of ", incidentLink(finding, "an incident"), "."),
        model !== verdict.model && h("p.note", `This is the view of model ${model}, which serves now. Model ${verdict.model} scored it ${verdict.score.toFixed(2)}.`),
      ),
    ),
    h("details", h("summary", `All fields · ${verdict.source}, line ${verdict.line}`), h("pre", linked(fields.join("\n"), verdict.sensor))),
  ];
}

export const timeOf = ({ time }) => time?.slice(0, 19).replace("T", " ") ?? "";

export const traitsOf = ({ traits }) => traits.join(" · ");

/** The columns of a table of these sessions. */
export function sessionColumns(sessions) {
  const name = (each) => [
    h("", linked(route(each), each.sensor, briefAddress)),
    h(".note", each.uid && copyable(each.uid), " ", traitsOf(each)),
  ];
  return [
    ["Session", name],
    sessions.some(timeOf) && ["Time (UTC).short.wide", timeOf],
    ["Sent.number.wide", ({ sent }) => size(sent)],
    ["Received.number.wide", ({ received }) => size(received)],
    ["Score.number", ({ score }) => score?.toFixed(2)],
  ];
}

export const sessionTable = (sessions, attributes) => table(sessions, ({ id }) => id, sessionColumns(sessions), attributes);
