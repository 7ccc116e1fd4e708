"""Simulated attacks, played into a site's own traffic.

The whole is written as a conn log and read back, so that every feature comes from the code that serves. Simulated
ordinary traffic goes in too: being simulated must not be a sign of attack.
"""

import numpy as np

from producers.arrays import Array, Flags
from producers.core.batch import Batch
from producers.core.places import Origin
from producers.inputs.sensors.logs import SensorLogs
from producers.inputs.sensors.sensor import Sensor
from producers.records.parse import parse
from producers.simulator import Traffic, conn_log
from producers.simulator.attacks import ATTACKS
from producers.simulator.dice import Dice
from producers.simulator.ordinary import BEHAVIOURS
from producers.simulator.traffic import COLUMNS
from producers.site.settings import SiteSettings
from producers.site.site import Site

ORDINARY_EPISODES = 900
ATTACK_EPISODES = 560

_HOSTS = 60
_SECONDS = 3 * 3600
_OPENING = 20
_KEPT_OF_THE_REST = 25
_ECHOED = 0.25


def play_attacks(site: Batch, benign: Flags, random: np.random.Generator) -> Batch:
    """The whole stream. Labels mark a sample of each attack, the simulated ordinary sessions, and the `benign`."""
    real = _as_traffic(site, np.where(benign, "Benign", "-"))
    first = float(np.median(site.times))

    def dice() -> Dice:
        return Dice(random, copies=1 + int(random.random() < 0.3))

    ordinary = Traffic.join(
        BEHAVIOURS[n % len(BEHAVIOURS)](
            dice(), f"10.0.2.{1 + random.integers(_HOSTS)}", first + random.random() * _SECONDS
        )
        for n in range(ORDINARY_EPISODES)
    )
    parts, hosts = [real, ordinary], real.take(benign) if benign.any() else ordinary
    for n in range(ATTACK_EPISODES):
        attack = ATTACKS[n % len(ATTACKS)](dice(), *_scene(hosts, ordinary, random))
        # The opening is where the windows cross from ordinary to suspect, so all of it is kept.
        attack.table["label"][random.permutation(np.arange(_OPENING, len(attack)))[_KEPT_OF_THE_REST:]] = "-"
        parts += [attack, _echo(attack)] if random.random() < _ECHOED else [attack]
    return _read(conn_log(Traffic.join(parts).in_log_order()))


def _echo(attack: Traffic) -> Traffic:
    """A target's answer that the sensor logs as a connection of its own. It must not excuse the attacker."""
    echo = attack.table[:1].copy()
    echo["source_ip"], echo["destination_ip"] = attack.table[0]["destination_ip"], attack.table[0]["source_ip"]
    echo["state"], echo["label"] = "OTH", "-"
    return Traffic(echo)


def _scene(real: Traffic, ordinary: Traffic, random: np.random.Generator) -> tuple[str, float]:
    """A host and a time: one of the site's or the simulation's while it is active, or one that is otherwise silent."""
    traffic = real if random.random() < 0.4 else ordinary
    session = traffic.table[random.integers(len(traffic))]
    hosts = session["source_ip"], session["source_ip"], session["destination_ip"], f"10.0.3.{random.integers(1, 255)}"
    return hosts[random.integers(len(hosts))], session["ts"]


def _as_traffic(site: Batch, labels: Array) -> Traffic:
    def column(name: str) -> Array:
        if name in site.schema.number_slot:
            return np.nan_to_num(site.number(name))
        words, index = site.distinct(name)
        return np.array([word or "-" for word in words], object)[index]

    return Traffic.of(label=labels, **{name: column(name) for name in COLUMNS if name != "label"})


def _read(log: bytes) -> Batch:
    *head, rest = log.split(b"\n", 4)
    decoding = SensorLogs("zeek", Sensor(Site(SiteSettings(detect=False)))).recognise(head)
    assert decoding
    return parse(
        decoding.decode(b"\n".join([*head[decoding.header_lines :], rest]), Origin("simulated", "simulated"), 1)
    )
