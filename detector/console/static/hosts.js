// The hosts most worth a look.

import { read, withQuery } from "./api.js";
import { h } from "./dom.js";
import { query } from "./frame.js";
import { hostPage } from "./host.js";
import { incidentTable, withoutSensor } from "./incident-table.js";
import { hostLink } from "./links.js";
import { addressFilter, bar, card, filterMenu, nothingListed, pager, table, tag } from "./parts.js";
import { ago, counted, moment, whole } from "./words.js";

const PAGE = 25;
const WORST_INCIDENTS = 5;

export async function view(overview) {
  if (overview.open_incidents === null) return withoutSensor("Hosts", overview);
  const { address, sensor, search, offset } = query;
  if (address) return hostPage(address, sensor);
  const ranking = read(withQuery("/hosts", { address: search, sensor, offset, limit: PAGE })).catch((error) => {
    if (!search || error.status !== 422) throw error;
    return { hosts: [], sensors: [], fault: error.message }; // the search box stays, with its half-typed network
  });
  const open = !search && !offset && read(withQuery("/incidents", { status: "open", sensor, limit: WORST_INCIDENTS }));
  const [{ hosts, total, sensors, fault }, worst] = await Promise.all([ranking, open]);
  const { sessions, heard_at } = overview.traffic;
  return [
    h(
      ".row.apart",
      h(".row", h("h1", "Hosts most worth a look"), (sensors.length > 1 || sensor) && filterMenu("sensor", "Any sensor", sensors), addressFilter("search")),
      h("span.muted", `${counted(sessions, "session")} scored`, heard_at && `, the last ${ago(overview.now - heard_at)}`),
    ),
    fault && h("p.banner.sentence", fault),
    h("section.list.card.flush", hosts.length ? hostTable(hosts, sensors) : nothingListed("No host stands out", "No incident counts against a host. Search for an address to see what it did.")),
    pager(PAGE, hosts.length, { total }),
    worst?.total > 0 &&
      card("The worst open incidents", h("a", { href: withQuery("/incidents", { status: "open", sensor }) }, `See all ${whole(worst.total)}`), incidentTable(worst.incidents)),
  ];
}

const hostTable = (hosts, sensors) =>
  table(hosts, ({ sensor, address }) => `${sensor} ${address}`, [
    ["Severity.short", ({ severity }) => severity && tag(severity)],
    ["Host.snug", ({ address, sensor, inside }) => [hostLink(address, sensor, h("b", address)), inside !== null && h(".note", inside ? "inside" : "outside")]],
    ["What it did", ({ behaviours }) => h(".sentence", behaviours.join(", "))],
    sensors.length > 1 && ["Sensor.wide", ({ sensor }) => sensor],
    ["Score.short.wide", ({ score, severity }) => h(".score", bar(score, severity ?? "plain"), score.toFixed(2))],
    ["Incidents.number.wide", ({ incidents }) => whole(incidents)],
    ["Last seen (UTC).number.wide", ({ last }) => last && h("span.muted", moment(last))],
  ]);
