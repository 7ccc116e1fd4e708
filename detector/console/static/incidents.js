// The list of incidents, with the allowlist and any events that a receiver refused.

import { allowlistCard } from "./allowlist.js";
import { read, withQuery } from "./api.js";
import { deliveryCard } from "./delivery.js";
import { h } from "./dom.js";
import { query } from "./frame.js";
import { incidentPage } from "./incident.js";
import { incidentTable, withoutSensor } from "./incident-table.js";
import { addressFilter, filterMenu, nothingListed, pager } from "./parts.js";

const PAGE = 25;

let choices = {}; // kept, so that the filters stay in place while an address is half typed

export async function view(overview) {
  if (overview.open_incidents === null) return withoutSensor("Incidents", overview);
  const { id, ...filters } = query;
  if (id) return incidentPage(id, filters);
  const listing = read(withQuery("/incidents", { ...filters, limit: PAGE })).catch((error) => {
    if (!choices.status || error.status !== 422) throw error;
    return { incidents: [], choices, fault: error.message };
  });
  const [listed, delivery, allowlist] = await Promise.all([listing, deliveryCard(), read("/allowlist")]);
  const { incidents, total, fault } = listed;
  ({ choices } = listed);
  return [
    h(
      ".row",
      h("h1", "Incidents"),
      filterMenu("status", "Any status", choices.status),
      filterMenu("severity", "Any severity", choices.severity.slice(1).map((each) => [each, `${each} or worse`])),
      filterMenu("behaviour", "Any behaviour", choices.behaviour),
      (choices.sensor.length > 1 || query.sensor) && filterMenu("sensor", "Any sensor", choices.sensor),
      addressFilter("address"),
      filterMenu("order", "Most severe first", [["latest", "Latest first"]]),
    ),
    fault && h("p.banner.sentence", fault),
    delivery,
    h(
      "section.list.card.flush",
      incidents.length ? incidentTable(incidents, filters) : nothingListed("No incidents", "One opens when a host scans, floods, guesses passwords, beacons or the like."),
    ),
    pager(PAGE, incidents.length, { total }),
    await allowlistCard(allowlist, choices.behaviour),
  ];
}
