// How far scores can be believed, and what a wider or narrower band would trade. Only audited sessions count.

import { curve, dots, plot, roundUp } from "./chart.js";
import { h } from "./dom.js";
import { card } from "./parts.js";
import { counted, percent, short, whole } from "./words.js";

const TITLE = "Can scores be believed?";
const SOUND_BIN = 10;
const WIDEST_SHARE = 0.5;

const percentOf = (top) => (at) => `${short(100 * at * top)}%`;

export function calibrationCards(calibration) {
  const { audits, fewest_audits } = calibration;
  if (audits >= fewest_audits) return h(".columns", reliabilityCard(calibration), tradeCard(calibration));
  const how = ["That is plotted once ", h("a", { href: "/review?reason=audit" }, "randomly audited sessions"), ` have ${whole(fewest_audits)} labels. They have ${whole(audits)}.`];
  return card(TITLE, null, h("p.muted", how));
}

function reliabilityCard({ bins, error, audits }) {
  const label = "The share of attacks (up) among sessions with each score (along)";
  const points = (which) => bins.filter(which).map(({ score, attacks }) => [score, attacks]);
  const isSound = ({ sessions }) => sessions >= SOUND_BIN;
  return card(
    TITLE,
    `From ${counted(audits, "audited session")}`,
    h("h3", label),
    plot(label, percentOf(1), short, curve([[0, 0], [1, 1]], "guide"), dots(points((bin) => !isSound(bin)), "neutral"), dots(points(isSound), "chosen")),
    h("p.muted", `True probabilities lie on the dashed line. These are on average ${error.toFixed(2)} from the line. A small dot stands for fewer than ${SOUND_BIN} sessions.`),
  );
}

function tradeCard({ trades, threshold }) {
  if (!trades.length) return null;
  const label = "Wrong confident verdicts (up) for each ambiguous share (along)";
  const distance = (trade) => Math.abs(trade.threshold - threshold);
  const serving = trades.reduce((nearest, trade) => (distance(trade) < distance(nearest) ? trade : nearest));
  const shown = trades.filter((trade) => trade.ambiguous_share <= Math.max(WIDEST_SHARE, serving.ambiguous_share));
  const [width, height] = ["ambiguous_share", "confident_error"].map((name) => roundUp(Math.max(0.01, ...shown.map((trade) => trade[name]))));
  const point = (trade) => [trade.ambiguous_share / width, trade.confident_error / height];
  return card(
    "What the band trades",
    null,
    h("h3", label),
    plot(label, percentOf(height), percentOf(width), curve(shown.map(point), "plain"), dots([point(serving)], "chosen")),
    h("p.muted", `The dot is the band that serves. Of these sessions it calls ${percent(serving.ambiguous_share)} ambiguous, and ${percent(serving.confident_error)} of the rest are wrong.`),
  );
}
