// Numbers, times and states in words.

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const whole = (number) => Math.round(number).toLocaleString("en");
export const short = (number) => compact.format(number);
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const moment = (seconds) => new Date(1000 * seconds).toISOString().slice(0, 19).replace("T", " ");

export function span(seconds) {
  if (seconds < 1) return `${Math.max(0, 1000 * seconds).toFixed(seconds > 0 && seconds < 0.01 ? 1 : 0)} ms`;
  const [length, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([each]) => seconds >= 2 * each) ?? [1, "s"];
  return `${Math.round(seconds / length)} ${unit}`;
}

export function size(bytes) {
  if (bytes === null) return "–";
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export const ago = (seconds) => (seconds < 5 ? "just now" : `${span(seconds)} ago`);

export function route({ source, target, port, id }) {
  const host = port && target?.includes(":") ? `[${target}]` : target;
  if (source || target) return `${source ?? "?"} → ${host ?? "?"}${port ? `:${port}` : ""}`;
  return `Session ${id}`;
}

/** For lists, with the middle of any long IPv6 address left out. */
export const briefAddress = (text) => text.replace(/(\w+)(?::\w+){6}:(\w+)/g, "$1…$2");

export const verdictOf = (score, threshold) =>
  score < threshold ? "benign" : score > 1 - threshold ? "malicious" : "ambiguous";

export const outcomeOf = ({ number, outcome, evidence }) =>
  `Generation ${number} ${outcome === "kept" ? "was not promoted" : outcome === "failed" ? outcome : `was ${outcome}`} (${evidence.why}).`;

export function nextRetrain({ enabled, fitting, new_labels, retrain_seconds, replay_answers }) {
  if (!enabled) return "Learning is off";
  if (fitting) return "Retraining now…";
  if (!new_labels) return "No new labels to learn from";
  const when = replay_answers ? "for the next retrain" : `start${new_labels === 1 ? "s" : ""} a retrain within ${span(retrain_seconds)}`;
  return `${counted(new_labels, "new label")} ${when}`;
}
