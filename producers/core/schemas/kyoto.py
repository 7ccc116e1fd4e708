"""Kyoto 2006+ (Song, Takakura and others, 2011), with its fields in the order of its files."""

from producers.core.schema import BENIGN, UNKNOWN_ATTACK, Field, Kind, Schema, detail

_FAMILIES = {
    **dict.fromkeys(("1", "1.0", "+1", "normal", "benign"), BENIGN),
    **dict.fromkeys(("-1", "-1.0", "\N{MINUS SIGN}1", "(1)", "1-", "attack", "malicious"), "known attack"),
    **dict.fromkeys(("-2", "-2.0", "\N{MINUS SIGN}2", "(2)", "2-"), UNKNOWN_ATTACK),
}

KYOTO = Schema(
    "kyoto",
    (
        Field("duration"),
        Field("service", Kind.CATEGORY),
        Field("source_bytes"),
        Field("destination_bytes"),
        Field("count"),
        Field("same_srv_rate"),
        Field("serror_rate"),
        Field("srv_serror_rate"),
        Field("dst_host_count"),
        Field("dst_host_srv_count"),
        Field("dst_host_same_src_port_rate"),
        Field("dst_host_serror_rate"),
        Field("dst_host_srv_serror_rate"),
        Field("flag", Kind.CATEGORY),
        detail("ids_detection"),
        detail("malware_detection"),
        detail("ashula_detection"),
        detail("label", Kind.LABEL),
        detail("source_ip_address"),
        Field("source_port_number", required=False, maximum=65535),
        detail("destination_ip_address"),
        Field("destination_port_number", required=False, maximum=65535),
        detail("start_time", Kind.CLOCK, maximum=86400),
        Field("protocol", Kind.CATEGORY),
        detail("period", Kind.CATEGORY),  # some copies have it in place of start_time
    ),
    _FAMILIES.get,
    time_field="start_time",
)
