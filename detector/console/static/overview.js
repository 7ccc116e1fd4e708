// How much is being scored, and whether learning helps.

import { VERDICTS, rateChart, totalOf } from "./chart.js";
import { h } from "./dom.js";
import { bars, card, empty, table } from "./parts.js";
import { ago, counted, nextRetrain, percent, short, span, whole } from "./words.js";

const FAR_DRIFT = 1;
const AVERAGED_BEATS = 3;

const EFFECTS = {
  off: ["Learning is off", "The service was started with --no-learn, so the model stays as it was trained."],
  untried: ["Nothing learned yet", "No retrain has finished. One starts when labels come."],
  unchanged: ["The model is as it was trained", "Nothing that was learned from labels is serving."],
  promising: ["Labels are in use", "The generation that serves has learned from them. The audit has yet to show a clear gain or loss."],
  helping: ["Learning is helping", "On a random audit, verdicts were wrong clearly less often than without it."],
  hurting: ["Learning is doing harm", "On a random audit, the generation that serves was wrong more often than the ensemble alone. Roll it back."],
};

export const view = async (overview) => [
  h("h1.unseen", "Overview"),
  tiles(overview),
  throughput(overview.traffic),
  h(".columns", learningCard(overview.learning), driftCard(overview)),
  overview.traffic.workers.length > 1 && workersCard(overview),
];

function tiles({ traffic, now }) {
  const { beats, workers, lag, latency, sessions, rejected, heard_at } = traffic;
  const tile = (title, figure, note, tone = "plain") =>
    h(".card", h("h2.minor", title), h(`.figure.${tone}`, figure ?? "–"), h(".note", note));
  const idle = !workers.length && (heard_at ? `Last session ${ago(now - heard_at)}` : "No session has come yet");
  const recent = beats.slice(-AVERAGED_BEATS);
  const rate = recent.length ? recent.reduce((sum, beat) => sum + totalOf(beat.rates), 0) / recent.length : null;
  return h(
    ".columns.tiles",
    tile("Sessions a second", rate && (rate < 10 ? short(rate) : whole(rate)), idle || counted(workers.length, "active worker")),
    tile("Scored", whole(sessions), "Sessions in all"),
    tile("Rejected", whole(rejected), rejected ? "The rejected output says why" : "Records that were not valid", rejected ? "ambiguous" : "plain"),
    tile("Lag", lag && whole(lag), idle || (lag === null ? "Files have no queue" : "Messages waiting in Kafka")),
    tile("Latency", latency === null ? null : span(latency), idle || (latency === null ? "Not measured yet" : lag === null ? "From reading to verdict" : "From Kafka to verdict")),
  );
}

function throughput({ beats, verdicts, sessions }) {
  if (!sessions) {
    const how = "Send some with “detector replay”, or check that the sensor is writing the log that this run follows.";
    return h("section.card", empty("No session has been scored yet", how));
  }
  const share = (name) => h(`span.dot.${name}`, `${name} `, h("b", percent(verdicts[name] / sessions)));
  return h(
    "section.card.stack",
    h(".row.apart", h("h2", "Sessions a second, by verdict"), h(".row", VERDICTS.map(share), h("span.note", "of all scored"))),
    rates(beats),
  );
}

function rates(beats) {
  if (beats.length < 2) return empty("Measuring the rate…", "The chart begins in a few seconds.");
  if (beats.some((beat) => totalOf(beat.rates))) return rateChart(beats);
  return empty("No traffic now", `No session has come in the last ${span(beats.at(-1).at - beats[0].at)}. The replay has ended, or the sensor is quiet.`);
}

function learningCard(learning) {
  const { effect, audit, serving, open_requests } = learning;
  const [headline, why] = EFFECTS[effect];
  const most = Math.max(audit.wrong, audit.ensemble_wrong, audit.sessions / 10);
  const error = (name, wrong, tone) => [name, wrong / most, percent(wrong / audit.sessions), tone];
  return card(
    "Learning",
    effect !== "off" && nextRetrain(learning),
    h("", h(`p.headline.dot.${effect}`, headline), h("p.muted", why)),
    audit.sessions > 0 &&
      h(
        ".stack.tight",
        h("h3", `Wrong verdicts among the last ${counted(audit.sessions, "audited session")}`, audit.generation !== null && ` that generation ${serving.number} scored`),
        bars([error("As served", audit.wrong), error("Ensemble alone", audit.ensemble_wrong, "neutral")]),
      ),
    effect !== "off" && h("p", h("a", { href: "/models" }, `Generation ${serving.number}`), serving.pinned ? " serves because it is pinned." : " serves."),
    open_requests > 0 && h("p", h("a", { href: "/review" }, `Review ${counted(open_requests, "session")}`), " to teach it."),
  );
}

function driftCard({ traffic, meanings, learning }) {
  const drifts = Object.entries(traffic.drift);
  const most = Math.max(2 * FAR_DRIFT, ...Object.values(traffic.drift));
  const row = ([field, far]) => [h(".sentence", meanings[field]), far / most, `${far.toFixed(2)} σ`, far < FAR_DRIFT ? "plain" : "ambiguous"];
  return card(
    "Drift",
    "Recent traffic against training, in standard deviations",
    drifts.length ? bars(drifts.map(row)) : empty("Nothing to compare yet", "Drift is measured on the sessions that this model scores."),
    learning.drift_alarms > 0 && h("p.muted", `The error on labelled sessions has risen ${counted(learning.drift_alarms, "time")}, and each rise started a retrain.`),
  );
}

function workersCard({ traffic, now }) {
  const columns = [
    ["Active worker", ({ id }) => h("code", id)],
    ["Model.wide", ({ model }) => model],
    ["Sessions.number", ({ sessions }) => whole(sessions)],
    ["Lag.number", ({ lag }) => (lag === null ? "–" : whole(lag))],
    ["Latency.number", ({ latency }) => (latency === null ? "–" : span(latency))],
    ["Heard.number.wide", ({ heard_at }) => ago(now - heard_at)],
  ];
  return h("section.card.flush", table(traffic.workers, ({ id }) => id, columns));
}
