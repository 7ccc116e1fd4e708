"""Made-up Kyoto sessions for tests that need no real traffic. They prove nothing about accuracy."""

import random

from producers.core.schemas import KYOTO

COLUMNS = [field.name for field in KYOTO.fields if field.name != "period"]


def kyoto_sessions(count, seed=0, shifted=False):
    """Half are attacks, which send few bytes. Once `shifted`, SSH is an attack however much it sends."""
    draw = random.Random(seed)
    sessions = []
    for number in range(count):
        quiet, service = draw.random() < 0.5, draw.choice(["http", "dns", "ssh", "smtp,ssl"])
        session = dict.fromkeys(COLUMNS, 0) | {
            "duration": round(draw.expovariate(1), 6),
            "service": service,
            "source_bytes": int(draw.lognormvariate(4 if quiet else 7, 0.8)),
            "destination_bytes": draw.randrange(5000),
            "count": draw.randrange(20),
            "same_srv_rate": draw.randrange(101) / 100,
            "flag": draw.choice(["SF", "S0", "REJ"]),
            "label": -1 if quiet or (shifted and service == "ssh") else 1,
            "source_ip_address": f"2001:db8::{draw.randrange(1, 999)}",
            "source_port_number": draw.randrange(1024, 65536),
            "destination_ip_address": "2001:db8:1::1",
            "destination_port_number": draw.choice([22, 53, 80]),
            "start_time": f"{number // 3600 % 24:02}:{number // 60 % 60:02}:{number % 60:02}",
            "protocol": draw.choice(["tcp", "udp"]),
        }
        sessions.append(session | dict.fromkeys(("ids_detection", "malware_detection", "ashula_detection"), "0"))
    return sessions


def as_rows(sessions):
    return "".join("\t".join(str(session[name]) for name in COLUMNS) + "\n" for session in sessions)


def write_kyoto(path, count, seed=0, shifted=False):
    path.write_text(as_rows(kyoto_sessions(count, seed, shifted)))
    return path
