// What has not reached a receiver of alerts. It is shown only while there is something.

import { button } from "./actions.js";
import { read, write } from "./api.js";
import { h } from "./dom.js";
import { incidentLink } from "./links.js";
import { card, table } from "./parts.js";
import { counted, moment, whole } from "./words.js";

const SHOWN = 10;

export async function deliveryCard() {
  const [{ receivers }, { events, total }] = await Promise.all([read("/receivers"), read(`/refused?limit=${SHOWN}`)]);
  const faulty = receivers.filter(({ fault }) => fault);
  if (!faulty.length && !total) return null;
  const resend = (which) => () => write("/refused/resend", which).then(({ resent }) => `Sending ${counted(resent, "event")} again`);
  const forget = (id) => () => write(`/refused/${id}`, undefined, "DELETE").then(() => "Forgot the event");
  const columns = [
    ["Refused event", ({ incident_id, title, action, receiver, why }) => [incidentLink(incident_id, title), ` (${action})`, h("p.note", `${receiver}: ${why}`)]],
    ["Time (UTC).number.wide", ({ at }) => h("span.muted", moment(at))],
    [".actions", ({ id }) => [button("Send again", resend({ ids: [id] }), { key: `send ${id}` }), button("Forget", forget(id), { key: `forget ${id}` })]],
  ];
  return card(
    "Alerts that were not delivered",
    total > 1 && button(`Send all ${whole(total)} again`, resend({}), { key: "send all" }),
    faulty.map(({ name, backlog, fault }) => h("p.banner", h("b", name), ` has ${counted(backlog, "event")} waiting: ${fault}`)),
    total > 0 && table(events, ({ id }) => id, columns),
    total > events.length && h("p.note", `The other ${whole(total - events.length)} are listed as these are sent or forgotten.`),
  );
}
