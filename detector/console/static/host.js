// One host: its incidents, its activity, and whom it talks to.

import { read, withQuery } from "./api.js";
import { timelineChart } from "./chart.js";
import { h } from "./dom.js";
import { incidentTable } from "./incident-table.js";
import { hostLink } from "./links.js";
import { card, empty, facts, table, tag } from "./parts.js";
import { briefAddress, moment, size, whole } from "./words.js";

export async function hostPage(wanted, wantedSensor) {
  const { host, sensors, summary, incidents, total } = await read(withQuery(`/hosts/${encodeURIComponent(wanted)}`, { sensor: wantedSensor }));
  const { address, sensor, severity, score, inside, behaviours } = host;
  const elsewhere = sensors.filter((each) => each !== sensor);
  const newPeers = summary?.peers.filter((peer) => peer.new) ?? [];
  const allIncidents = h("a", { href: withQuery("/incidents", { address, sensor }) }, `See all ${whole(total)}`);
  return [
    h("p", h("a", { href: "/hosts" }, "← Hosts")),
    h(".row", h("h1", address), severity && tag(severity), h("span.muted", behaviours.join(", "))),
    h(
      "section.card",
      facts({
        Score: score.toFixed(2),
        Place: inside !== null && (inside ? "Inside the site" : "Outside the site"),
        Sensor: sensor,
        "Also seen by": elsewhere.length > 0 && elsewhere.map((each) => [hostLink(address, each, each), " "]),
        Sessions: summary && whole(summary.sessions),
        "First seen (UTC)": summary && moment(summary.first),
        "Last seen (UTC)": host.last && moment(host.last),
      }),
    ),
    card("Incidents", total > incidents.length && allIncidents, total ? incidentTable(incidents) : h("p.muted", "No incident involves it.")),
    summary?.timeline.length > 0 && card("Timeline", ...timelineChart(summary.timeline, "plain", 3600)),
    summary && card(
      "New for this host",
      "Peers first seen in the last day",
      newPeers.length ? peerTable(newPeers, sensor) : h("p.muted", "Nothing is new, or the history is not yet a day long."),
    ),
    summary
      ? card("Peers", "The services that it used, and the hosts that used its own", peerTable(summary.peers, sensor))
      : h("section.card", empty("The hub holds no history of this address", "It has not been seen lately, or it is outside the site and did nothing of note.")),
  ];
}

const peerTable = (peers, sensor) =>
  table(peers, ({ address, port, outgoing }) => [address, port, outgoing].join(), [
    ["Peer", ({ address, name, outgoing }) => [h("span.muted", outgoing ? "to " : "from "), hostLink(address, sensor, briefAddress(address)), name && h(".note", name)]],
    ["Port.number", ({ port }) => port],
    ["Sessions.number", ({ sessions }) => whole(sessions)],
    ["Sent.number.wide", ({ bytes_sent }) => size(bytes_sent)],
    ["Received.number.wide", ({ bytes_received }) => size(bytes_received)],
    ["Used here by.number.wide", ({ outgoing, hosts }) => outgoing && (hosts > 1 ? `${whole(hosts)} hosts` : h("b", "only this host"))],
    ["First seen (UTC).number.wide", ({ first }) => h("span.muted", moment(first))],
    ["Last seen.number.wide", ({ last }) => h("span.muted", moment(last))],
  ]);
