// Charts. Shapes are drawn in a unit square that is stretched to fit, and the labels around it are plain text.

import { h } from "./dom.js";
import { counted, moment, short, span } from "./words.js";

const SHORTEST_SECONDS = 20;

export const VERDICTS = ["benign", "ambiguous", "malicious"];

export const totalOf = (rates, names = VERDICTS) => names.reduce((sum, name) => sum + rates[name], 0);

export function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return power * [1, 1.2, 1.6, 2, 3, 4, 6, 8, 10].find((step) => step * power >= number);
}

/** `up` and `along` give the label at a fraction of their axis. */
export const plot = (label, up, along, ...shapes) =>
  h(
    ".chart",
    h(".axis.up", [1, 0.5, 0].map((at) => h("span", up(at)))),
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": label },
      [0, 0.5, 1].map((y) => h("line", { x1: 0, x2: 1, y1: y, y2: y })),
      shapes,
    ),
    h(".axis.along", [0, 0.5, 1].map((at) => h("span", along(at)))),
  );

// A point is [x, y], each from 0 to 1, from the bottom left.
const place = ([x, y]) => `${x.toFixed(4)},${(1 - y).toFixed(4)}`;
const path = (classes, steps) => h(`path.${classes}`, { d: steps.join("") });

export const curve = (points, tone) => path(`curve.${tone}`, points.map((point, index) => `${index ? "L" : "M"}${place(point)}`));
export const dots = (points, tone) => path(`dots.${tone}`, points.map((point) => `M${place(point)}h0`));
const stems = (points, tone) => path(`stems.${tone}`, points.map((point) => `M${place(point)}V1`));

/** Sessions a second as areas, stacked by verdict. */
export function rateChart(beats) {
  const last = beats.at(-1).at;
  const seconds = Math.max(SHORTEST_SECONDS, last - beats[0].at);
  const top = roundUp(Math.max(1, ...beats.map(({ rates }) => totalOf(rates))));
  const edge = (names) => beats.map(({ at, rates }) => place([1 - (last - at) / seconds, totalOf(rates, names) / top]));
  const area = (name, layer) =>
    h(`polygon.${name}`, {
      points: [...edge(VERDICTS.slice(0, layer + 1)), ...edge(VERDICTS.slice(0, layer)).reverse()].join(" "),
    });
  const age = (at) => (at < 1 ? `${span((1 - at) * seconds)} ago` : "now");
  return plot("Sessions a second, by verdict", (at) => short(at * top), age, VERDICTS.map(area));
}

const gapsOf = (times) => times.slice(1).map((time, index) => time - times[index]);

function timeAxis(first, seconds) {
  const [from, to] = seconds > 43_200 ? [5, 16] : seconds > 600 ? [11, 16] : [11, 19];
  return (at) => moment(first + at * seconds).slice(from, to);
}

/**
 * A caption and a chart of sessions that began at `starts`. Each is as high as the pause before it, so a beacon is an
 * even comb. A rare long pause runs off the top.
 */
export function rhythmChart(starts, tone) {
  const times = starts.toSorted((a, b) => a - b);
  const [first, seconds, gaps] = [times[0], times.at(-1) - times[0] || 1, gapsOf(times)];
  const quantile = (share) => gaps.toSorted((a, b) => a - b)[Math.floor(share * (gaps.length - 1))];
  const highest = 1.25 * quantile(0.9) || 1;
  const [unitSeconds, unit] = highest > 7200 ? [3600, "h"] : highest > 240 ? [60, "min"] : [1, "s"];
  const top = unitSeconds * roundUp(highest / unitSeconds);
  const points = gaps.map((gap, index) => [(times[index + 1] - first) / seconds, Math.min(1, gap / top)]);
  const inWords = (pause) => `${short(pause / unitSeconds)} ${unit}`;
  const caption = `The pause before each of its last ${counted(gaps.length, "session")}, typically ${inWords(quantile(0.5))}`;
  const heads = dots(points.filter(([, y]) => y < 1), tone);
  return [caption, plot(caption, (at) => inWords(at * top), timeAxis(first, seconds), stems(points, tone), heads)];
}

/** A caption and a chart of [time, sessions] in equal steps, oldest first. Steps with no session may be left out. */
export function timelineChart(timeline, tone, knownStep) {
  const gaps = gapsOf(timeline.map(([time]) => time)).filter(Boolean);
  const step = knownStep ?? (gaps.length ? Math.min(...gaps) : 1);
  const [first, seconds] = [timeline[0][0], timeline.at(-1)[0] - timeline[0][0] + step];
  const top = 2 * Math.ceil(roundUp(Math.max(1, ...timeline.map(([, sessions]) => sessions))) / 2);
  const thickness = Math.min(0.05, Math.max(0.002, (0.8 * step) / seconds));
  const column = ([time, sessions]) =>
    `M${place([(time - first) / seconds, sessions && Math.max(0.01, sessions / top)])}h${thickness}V1h${-thickness}z`;
  const caption = knownStep || gaps.length ? `Sessions in each ${span(step)}` : "Sessions";
  return [caption, plot(caption, (at) => short(at * top), timeAxis(first, seconds), path(`counts.${tone}`, timeline.map(column)))];
}
