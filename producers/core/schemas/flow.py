"""One connection as Zeek or Suricata logs it, with what the producer's windows saw around it."""

from producers.core.schema import BENIGN, Field, Kind, Schema, added_in, detail

ANSWERED, UNANSWERED, REFUSED, PARTIAL, ONE_WAY = range(5)
OUTCOMES = (
    "answered",
    "unanswered",
    "refused",
    "partial",  # the sensor did not see it open, as with the answer to a multicast question
    "one-way",  # a broadcast or an ICMP notice, to which no answer is due
)

CONNECTION = (
    Field("ts", feature=False, maximum=1e11, with_point=True),  # its start, in epoch seconds
    detail("uid"),  # Zeek's uid or Suricata's flow_id
    detail("community_id"),
    detail("source_ip"),  # the side that opened it
    detail("source_port", Kind.NUMBER, maximum=65535),  # for ICMP, the type
    detail("destination_ip"),
    Field("destination_port", maximum=65535),  # for ICMP, the code or the reply's type
    Field("protocol", Kind.CATEGORY),  # tcp, udp, icmp or other
    detail("service", Kind.CATEGORY),  # in Zeek's words; not learned from, since the sensors often disagree on it
    detail("state", Kind.CATEGORY),  # Zeek's conn_state; for Suricata, worked out from the TCP flags
    Field("outcome", Kind.CATEGORY),  # one of OUTCOMES; "failed" below means unanswered or refused
    Field("duration", with_point=True),  # seconds; 0 when the sensor leaves it unset
    Field("source_packets"),
    Field("source_bytes"),  # IP bytes, headers included
    Field("destination_packets"),
    Field("destination_bytes"),
    detail("label", Kind.LABEL),
    *added_in(2, detail("bad_checksum", Kind.NUMBER, maximum=1)),  # 1 if the sensor discarded one side for that
)

# Each window holds the session itself. Rates are from 0 to 1, and a "service" is a protocol and a destination port.
WINDOWS = (
    # Kyoto's statistics over two seconds.
    Field("count"),  # sessions between these two hosts
    Field("same_srv_rate"),  # of those, to this service
    Field("serror_rate"),  # of those, failed
    Field("srv_serror_rate"),  # of the sessions between any hosts to this service, failed
    # Kyoto's statistics over the last 100 sessions to this destination.
    Field("dst_host_count"),  # from this source
    Field("dst_host_srv_count"),  # to this service
    Field("dst_host_same_src_port_rate"),  # of those from this source, from this source port
    Field("dst_host_serror_rate"),  # of those from this source, failed
    Field("dst_host_srv_serror_rate"),  # of those to this service, failed
    # The last 100 sessions from this source, as far as they began within an hour of this one.
    Field("source_count"),
    Field("source_hosts"),  # distinct destinations
    Field("source_services"),  # distinct services
    Field("source_failure_rate"),
    Field("source_failed_hosts"),  # destinations whose latest session failed, and began within a minute of this one
    Field("source_failed_services"),  # the same for services
    # The latest 20 sessions from this source to this destination and service.
    Field("repeats"),
    Field("repeat_interval"),  # the mean gap between their starts, in seconds
    Field("regularity"),  # 1 for a metronome, about 0.3 for random arrivals, 0 for bursts or under 5 repeats
    # 1 if the destination has called this source, within its last 100 sessions or ever on this source port; else 0.
    Field("called_first"),
    # How well the two hosts are known, from their last 100 sessions of any age.
    Field("source_successes"),  # from this source, and not failed
    Field("destination_activity"),  # to this destination from other sources, plus those from this destination
)

# Set once a session is part of an open finding.
FINDING = added_in(
    2,
    detail("finding"),  # its id, which is also its incident's
    detail("finding_score", Kind.NUMBER, maximum=1),  # the verdict's score is at least this; absent if it is no attack
)

_FAMILIES = {
    **dict.fromkeys(("benign", "normal", "0"), BENIGN),
    **dict.fromkeys(("malicious", "attack", "1"), "attack"),
}


def _family_of(label: str) -> str | None:
    """`Malicious`, or `Malicious_Scan` to name the family. `Background` and `Unknown` say nothing."""
    verdict, _, detailed = label.replace("_", " ").partition(" ")
    family = _FAMILIES.get(verdict)
    return (detailed.strip(" -") or family) if family == "attack" else family


FLOW = Schema(
    "flow",
    (*CONNECTION, *WINDOWS, *FINDING),
    _family_of,
    time_field="ts",
    training_advice="build this site's own with `detector train --baseline LOGS --model DIR`, or leave out --model",
)
