// Links to hosts and incidents.

import { withQuery } from "./api.js";
import { h } from "./dom.js";
import { hasHosts } from "./frame.js";

// Anything that could be an address, and is not part of a domain name or a network. The URL parser has the last word.
const CANDIDATE = /(?<![\w.-])((?:[\da-f]{0,4}:){2,7}(?:\d+(?:\.\d+){3}|[\da-f]{1,4})|\d{1,3}(?:\.\d{1,3}){3})(?![\w/-]|\.\w)/i;

const isAddress = (text) => URL.canParse(`http://${text.includes(":") ? `[${text}]` : text}`);

export const hostLink = (address, sensor, text = address) =>
  h("a", { href: withQuery("/hosts", { address, sensor }) }, text);

export const incidentLink = (id, text, filters = {}) => h("a", { href: withQuery("/incidents", { ...filters, id }) }, text);

/** Text in which each address is a link to its host, where there are hosts. `shown` may shorten an address. */
export const linked = (text, sensor, shown = (address) => address) =>
  text.split(CANDIDATE).map((piece, index) => {
    if (index % 2 === 0 || !isAddress(piece)) return piece;
    return hasHosts ? hostLink(piece, sensor, shown(piece)) : shown(piece);
  });
