"""From typed connections to sessions, and from sessions to text and back."""

from ipaddress import ip_address

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from producers.core.connections import CONNECTION, INSIDE, OUTSIDE, SERVICES, STATES, address_of
from producers.core.places import Origin, Places
from producers.inputs.sensors.events import EVENTS
from producers.inputs.sensors.sensor import Sensor
from producers.records.chunk import Chunk
from producers.records.parse import batch_of, parse
from producers.site.settings import SiteSettings
from producers.site.site import Site
from producers.wire.pack import decode_pack, encode_packs
from tests.producers.sensor_logs import CONN, lines, numbered

ORIGIN = Origin("test", "test")


class WatchingSite(Site):
    """Puts every other connection in a finding."""

    def __init__(self):
        super().__init__(SiteSettings(sensor="east", detect=False))

    def observe(self, connections):
        self.seen, odd = connections.copy(), np.arange(len(connections)) % 2
        finding = {"finding_ids": ["f1"], "finding_of": odd - 1, "finding_scores": np.where(odd, 2 / 3, np.nan)}
        return super().observe(connections)._replace(**finding)


def read(*records):
    sensor = Sensor(WatchingSite())
    return sensor.decode_events(Chunk.of_lines(EVENTS, lines(*records).encode(), ORIGIN)), sensor.site


def test_a_record_and_its_typed_columns_give_the_same_connection_and_session():
    from_text, site = read(CONN | {"id.orig_h": "2001:0DB8:0:0:0:0:0:1"})
    (seen,) = site.seen[["state", "service", "source_side", "destination_side"]].tolist()
    assert seen == (STATES.index("SF"), SERVICES.index("ssl"), INSIDE, OUTSIDE)

    table, first = np.zeros(1, CONNECTION), np.zeros(1, int)
    for name in set(CONNECTION.names) - {"source_hash", "destination_hash", "state", "service", "outcome"}:
        table[name] = site.seen[name]
    flags = np.array([0x1B], np.uint8), np.array([0xDB], np.uint8)
    typed = (sensor := Sensor(WatchingSite())).sessions(
        table, Places.consecutive(ORIGIN, 1, 1), flags=flags, service=(["TLS"], first), uid=(["C1"], first)
    )
    assert typed.sessions() == from_text.sessions() and typed.sessions()[0]["source_ip"] == "2001:db8::1"
    assert sensor.site.seen == site.seen


@given(st.floats(0, 4e9), st.floats(0, 1e6), st.integers(0, 10**15))
@example(0.9999996, 100.0, 100_000_000)
def test_a_flow_has_the_same_values_in_a_batch_a_pack_and_a_single_message(start, duration, size):
    batch, _ = read(*numbered(0, 7), CONN | {"ts": start, "duration": duration, "orig_ip_bytes": size})
    last = batch.sessions()[-1]
    assert (last["ts"], last["duration"]) == pytest.approx((start, duration), abs=1e-6, rel=0)
    assert (last["source_bytes"], last["finding"], last["finding_score"]) == (size, "f1", 0.666667)
    assert isinstance(last["duration"], float) and "finding" not in batch.sessions()[0]
    packed = parse(decode_pack(*encode_packs(batch)))
    assert packed.places.origins[0].sensor == "east"
    for again in (packed, batch_of(batch.schema, batch.json_lines())):
        assert again.sessions() == batch.sessions()
        np.testing.assert_array_equal(again.numbers, batch.numbers)


octets = st.sampled_from(["", "0", "7", "00", "01", "25", "255", "256", "1000", "a", "-1", " 1"])


@given(
    st.ip_addresses().map(str) | st.lists(octets, min_size=1, max_size=5).map(".".join) | st.text("01f:.", max_size=9)
)
def test_an_address_is_valid_exactly_when_python_says_so(address):
    batch, site = read(CONN | {"id.resp_h": address})
    try:
        ip_address(address)
    except ValueError:
        assert not len(batch) and "id.resp_h is" in batch.rejected[0].reason
    else:
        assert site.seen["destination"].tolist() == [address_of(address)]
        assert address_of(batch.cell(0, "destination_ip")) == address_of(address)
