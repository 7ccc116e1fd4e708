// One host: its incidents, its activity, and whom it talks to.

import { button } from "./actions.js";
import { read, withQuery } from "./api.js";
import { timelineChart, totalOf } from "./chart.js";
import { h } from "./dom.js";
import { draw } from "./frame.js";
import { incidentTable } from "./incident-table.js";
import { hostLink } from "./links.js";
import { card, copyable, empty, facts, table, tag } from "./parts.js";
import { sessionTable } from "./session.js";
import { briefAddress, counted, moment, size, whole } from "./words.js";

const WHY_UNKNOWN = "The sensor’s history holds the hosts of the site that were active lately, and others only if they did something of note.";

let found = null; // what the verdict files hold of it, or the error of searching them
let searching = null;

export async function hostPage(wanted, wantedSensor) {
  const { host, sensors, summary, incidents, total } = await read(withQuery(`/hosts/${encodeURIComponent(wanted)}`, { sensor: wantedSensor }));
  const { address, sensor, severity, score, inside, behaviours } = host;
  const elsewhere = sensors.filter((each) => each !== sensor);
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
    timelineCard(summary),
    summary ? peersInHistory(summary) : found?.sessions ? peersInFiles(found, sensor) : h("section.card", empty("Nothing more is known of this address", WHY_UNKNOWN)),
    latestSessions(address),
  ];
}

function timelineCard(summary) {
  if (summary?.timeline.length) return card("Timeline", ...timelineChart(summary.timeline, "plain", 3600));
  const counts = found?.timeline?.map((each) => [each.start, totalOf(each)]) ?? [];
  return counts.length > 0 && card("Timeline", ...timelineChart(counts, "plain", found.step));
}

function peersInHistory({ peers, sensor }) {
  const newPeers = peers.filter((peer) => peer.new);
  return [
    card(
      "New for this host",
      "Peers first seen in the last day",
      newPeers.length ? peerTable(newPeers, sensor) : h("p.muted", "Nothing is new, or the history is not yet a day long."),
    ),
    card("Peers", "The services that it used, and the hosts that used its own", peerTable(peers, sensor)),
  ];
}

function peersInFiles({ peers, peer_count }, sensor) {
  const columns = [
    ["Peer", ({ address }) => hostLink(address, sensor, briefAddress(address))],
    ["Ports.wide", ({ ports }) => ports.join(", ")],
    ["Sessions.number", ({ sessions }) => whole(sessions)],
    ["Malicious.number", ({ malicious }) => whole(malicious)],
    ["Last seen (UTC).number.wide", ({ last }) => last && h("span.muted", moment(last))],
  ];
  return card("Peers", peer_count > peers.length && `${peers.length} of ${whole(peer_count)}`, table(peers, ({ address }) => address, columns));
}

/** Searching the verdict files may take seconds, so the page does not wait for it, and repeats it only when asked. */
function search(address) {
  searching = read(`/hosts/${encodeURIComponent(address)}/activity`, { seconds: 0 })
    .then((answer) => (found = answer), (error) => (found = error))
    .finally(() => ((searching = null), draw()));
}

function latestSessions(address) {
  if (!found && !searching) search(address);
  if (!found || found.status === 404) return null; // over Kafka there are no files
  const again = button(searching ? "Searching…" : "Search again", () => search(address), { key: "search", disabled: searching });
  if (found instanceof Error) return card("Latest sessions", again, h("p.sentence", found.message));
  return card(
    "Latest sessions",
    again,
    found.latest.length > 0 && sessionTable(found.latest),
    h("p.muted", `The verdict files hold ${counted(found.sessions, "session")} of this address. To list them all, run `, copyable(`detector search OUT --address ${address}`)),
  );
}

const peerTable = (peers, sensor) =>
  table(peers, ({ address, port, outgoing }) => [address, port, outgoing].join(), [
    ["Peer", ({ address, name, outgoing }) => [h("span.muted", outgoing ? "to " : "from "), hostLink(address, sensor, briefAddress(address)), name && h(".note", name)]],
    ["Port.number", ({ port }) => port],
    ["Sessions.number", ({ sessions }) => whole(sessions)],
    ["Sent.number.wide", ({ bytes_sent }) => size(bytes_sent)],
    ["Received.number.wide", ({ bytes_received }) => size(bytes_received)],
    ["Used here by.number.wide", ({ outgoing, hosts }) => outgoing && hosts > 0 && (hosts > 1 ? `${whole(hosts)} hosts` : h("b", "only this host"))],
    ["First seen (UTC).number.wide", ({ first }) => h("span.muted", moment(first))],
    ["Last seen.number.wide", ({ last }) => h("span.muted", moment(last))],
  ]);
