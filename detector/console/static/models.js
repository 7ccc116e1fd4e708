// Every generation with its evidence, and the choice of which serves.

import { button } from "./actions.js";
import { read, withQuery, write } from "./api.js";
import { calibrationCards } from "./calibration.js";
import { h } from "./dom.js";
import { query } from "./frame.js";
import { empty, filterMenu, nothingListed, pager, table, tag } from "./parts.js";
import { ago, counted, moment, nextRetrain, percent, short, whole } from "./words.js";

const PAGE = 25;
const LEGEND = "Rates are on held-out labels: the ensemble alone → the retrained model. A dash means that no label measured it.";
const TRIGGERS = { labels: "new labels", timer: "the timer", drift: "a rise in errors" };

export async function view({ learning, now }) {
  const [generations, calibration] = await Promise.all([
    read(withQuery("/models", { ...query, limit: PAGE + 1 }), { seconds: 1 }),
    read("/models/calibration"),
  ]);
  const shown = generations.slice(0, PAGE);
  const isUntried = learning.latest.outcome === "trained" && generations.length === 1;
  return [
    h("h1.unseen", "Models"),
    servingCard(learning, now, calibration),
    calibrationCards(calibration),
    h(".row", h("h2", "Generations"), filterMenu("servable", "Every retrain", [["true", "Only those that can serve"]]), h("span.note.wide", LEGEND)),
    h(
      "section.card.flush",
      shown.length ? table(shown, ({ base, number }) => `${base}.${number}`, columns(learning)) : nothingListed(),
      isUntried && empty("No retrain yet", learning.enabled ? "One starts when labels come. Give some in Review." : "The service was started with --no-learn."),
    ),
    pager(PAGE, shown.length, { more: generations.length > PAGE }),
  ];
}

const choose = (text, path, key) => button(text, () => write(path, {}).then(({ serving }) => `Now serving ${serving}`), { key });

function servingCard(learning, now, { threshold, ceiling }) {
  const { number, outcome, pinned, created_at } = learning.serving;
  const notes = [
    `Model ${learning.model}, made ${ago(now - created_at)}. ${nextRetrain(learning)}`.replace(/(?<!…)$/, "."),
    `Scores from ${short(threshold)} to ${short(1 - threshold)} are ambiguous. ` +
      (ceiling ? `That band narrows as needed, so that it holds at most ${short(100 * ceiling)}% of sessions.` : "That band is fixed."),
    pinned && "It is pinned: retrains go on, but none replaces it until you unpin.",
    learning.provisional && "It is provisional, because its baseline spans less than a day.",
  ];
  const rollBack = withQuery("/models/rollback", { serving: learning.model });
  return h(
    "section.card.row.apart",
    h("", h("h2.headline", `Generation ${number} is serving`), notes.map((note) => note && h("p.muted", note))),
    h(".row", pinned && choose("Unpin", "/models/unpin"), outcome !== "trained" && choose("Roll back", rollBack)),
  );
}

function columns({ enabled, serving: current }) {
  const measured = (rate) => (rate == null ? "–" : percent(rate));
  const rate = (name) => ({ evidence: { challenger, ensemble, held_out } }) =>
    challenger?.[name] != null ? [h("span.muted", `${measured(ensemble[name])} → `), percent(challenger[name])] : measured(held_out?.[name]);
  const labels = ({ baseline, labels, benign, attacks }) => (baseline ? NaN : (labels ?? benign + attacks));
  const context = ({ trigger, sessions, against }) =>
    trigger && `Started by ${TRIGGERS[trigger] ?? trigger} after ${counted(sessions, "session")}, while generation ${against} served`;
  const state = ({ number, serving, pinned, can_serve }) =>
    serving ? [tag("serving"), pinned && [" ", tag("pinned")]] : can_serve && enabled && choose("Serve", `/models/${number}/pin`, `serve ${number}`);
  return [
    ["Number.short", ({ number, base }) => [h("b", number), base !== current.base && h(".note", `of model ${base}`)]],
    ["Outcome.short", ({ outcome }) => tag(outcome, outcome === "kept" ? "not promoted" : outcome)],
    ["Evidence.wide", ({ outcome, evidence }) => [h(".sentence", summaryOf(outcome, evidence)), h(".note", context(evidence))]],
    ["Labels.number.wide", ({ evidence }) => labels(evidence) >= 0 && whole(labels(evidence))],
    ["Recall.number.wide", rate("recall")],
    ["False positives.number.wide", rate("false_positive_rate")],
    ["Time (UTC).number.wide", ({ created_at }) => h("span.muted", moment(created_at))],
    [".number", state],
  ];
}

/** What was found when it was made, which stays true whichever serves now. The rates have columns of their own. */
function summaryOf(outcome, { why, preset, baseline, challenger, scope, held_back }) {
  if (baseline) return "Built with no labels, from this site's own traffic and simulated attacks";
  if (outcome === "trained") return `As trained${preset ? `, with the ${preset} preset` : ""}`;
  const found = outcome === "promoted" && challenger ? `Better on held-out labels than the ensemble alone, for ${scope} sessions` : why.replace(/: (recall|false positives) .*/, "");
  return held_back ? `${found}. Another generation was pinned, so it did not take over.` : found;
}
