"""Made-up tables in the layouts of public ones. They prove nothing about accuracy."""

import random


def cic_rows(count, seed=0):
    """As CIC-IDS2017 is published: padded names, a repeated column, Infinity, NaN and a label that is not UTF-8.

    An attack is told only by a negative window, or by port 22 with few bytes.
    """
    draw = random.Random(seed)
    header = (
        "Flow ID, Source IP, Destination Port, Protocol, Timestamp,Flow Bytes/s, Fwd Header Length, Fwd Header Length,"
        " Init_Win_bytes_forward, mean_bytes, Label"
    )
    rows = [header]
    for number in range(count):
        port, window, size = draw.choice([22, 53, 80]), draw.choice([-7, -1, 0, 256, 8192]), draw.randrange(20, 900)
        label = "Web Attack \x96 XSS" if window == -7 else "SSH-Patator" if port == 22 and size < 500 else "BENIGN"
        rate = draw.choice(["Infinity", "NaN", "", "1.5e+30", *(f"{draw.expovariate(1e-4):.4f}" for _ in range(20))])
        host, protocol = f"192.0.2.{draw.randrange(1, 250)}", draw.choice(["tcp", "udp"])
        cells = f"{host}-{number}", host, port, protocol, f"7/7/2017 3:{number % 60:02}", rate, size, size, window
        rows.append(",".join(map(str, (*cells, f"{draw.randrange(1000, 9999) / 1000:.3f}", label))))
    return rows


def unsw_rows(count, seed=0):
    """As UNSW-NB15's full files are published: no header, ports in hexadecimal, and blanks."""
    draw, rows = random.Random(seed), []
    for number in range(count):
        attack = draw.random() < 0.3
        cells = [draw.randrange(9) for _ in range(49)]
        port = draw.choice(["0x000b", "-", *range(1024, 1050)])
        cells[:6] = f"198.51.100.{number % 9}", port, f"203.0.113.{number % 7}", 53, draw.choice(["udp", "tcp"]), "CON"
        cells[9], cells[13] = draw.gauss(200 if attack else 100, 25), draw.choice(["-", "dns", "http"])
        cells[28:30], cells[39] = [1421927414 + number] * 2, draw.choice([" ", "0", "1"])
        cells[47:] = (draw.choice([" Fuzzers ", "Exploits"]), 1) if attack else ("", 0)
        rows.append(",".join(map(str, cells)))
    return rows


def write_rows(path, rows):
    path.write_bytes("".join(f"{row}\r\n" for row in rows).encode("latin-1"))
    return path
