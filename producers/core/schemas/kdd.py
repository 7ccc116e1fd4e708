"""KDD Cup 99 and NSL-KDD (Tavallaee and others, 2009), with their fields in the order of their files."""

from producers.core.schema import BENIGN, Field, Kind, Schema, detail

BASIC = (
    "duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "land", "wrong_fragment", "urgent",
)  # fmt: skip
CONTENT = (
    "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root",
    "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login", "is_guest_login",
)  # fmt: skip
TRAFFIC = (
    "count", "srv_count", "serror_rate", "srv_serror_rate", "rerror_rate", "srv_rerror_rate", "same_srv_rate",
    "diff_srv_rate", "srv_diff_host_rate", "dst_host_count", "dst_host_srv_count", "dst_host_same_srv_rate",
    "dst_host_diff_srv_rate", "dst_host_same_src_port_rate", "dst_host_srv_diff_host_rate", "dst_host_serror_rate",
    "dst_host_srv_serror_rate", "dst_host_rerror_rate", "dst_host_srv_rerror_rate",
)  # fmt: skip

_CATEGORIES = ("protocol_type", "service", "flag")
_LABELS = {
    BENIGN: "normal benign",
    "DoS": "dos back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm",
    "Probe": "probe ipsweep nmap portsweep satan mscan saint",
    "U2R": "u2r buffer_overflow loadmodule perl rootkit httptunnel ps sqlattack xterm",
    "R2L": "r2l ftp_write guess_passwd imap multihop phf spy warezclient warezmaster "
    "named sendmail snmpgetattack snmpguess worm xlock xsnoop",
    "attack": "anomaly attack malicious",
}
_FAMILIES = {label: family for family, labels in _LABELS.items() for label in labels.split()}


def _family_of(label: str) -> str | None:
    return _FAMILIES.get(label.removesuffix("."))


KDD = Schema(
    "kdd",
    (
        *(Field(name, Kind.CATEGORY if name in _CATEGORIES else Kind.NUMBER) for name in BASIC + CONTENT + TRAFFIC),
        detail("label", Kind.LABEL, aliases=("class", "labels", "attack", "attack_type", "outcome", "target")),
    ),
    _family_of,
)
