import pytest

from detector import metrics
from detector.incidents.allowlist import EntryExistsError
from detector.incidents.entry import Entry
from producers.core.places import identity
from producers.errors import InputError
from tests.detector.incidents.flows import NOW, START, attack, batch, found, scan

DAY = 86400


@pytest.mark.parametrize(
    ("entry", "status"),
    [
        ({"network": "203.0.113.0/24"}, "silenced"),
        ({"network": "203.0.113.7", "port": 22}, "open"),  # it covers only a part
        ({"target": "10.0.0.0/25"}, "open"),  # so does this, though it holds all the targets that are listed
        ({"target": "10.0.0.0/8", "expires": "2023-11-15"}, "silenced"),
        ({"target": "10.0.0.0/8", "expires": "2023-11-14"}, "open"),
        ({"network": "10.0.0.0/8"}, "open"),  # allowing a host does not hide attacks on it
        ({"network": "203.0.113.8/29"}, "open"),
        ({"network": "::/0"}, "open"),
        ({"behaviour": "scan", "sensor": "east"}, "silenced"),
        ({"behaviour": "scan", "sensor": "west"}, "open"),
        ({"behaviour": "flood", "network": "203.0.113.7"}, "open"),
        ({"name": "example.org"}, "open"),
    ],
)
def test_an_entry_silences_only_what_it_covers_whole_and_its_preview_agrees(site, entry, status):
    before = metrics.REGISTRY.get_sample_value("detector_silenced_sessions_total")
    site.incidents.allowlist.add(entry := Entry.parse(entry))
    for count in (200, 250):
        site.feed(found(scan(count, destination_ip=lambda n: f"10.0.0.{n}")))
    assert (site.statuses(), len(site.events())) == ([status], status == "open")
    assert metrics.REGISTRY.get_sample_value("detector_silenced_sessions_total") - before == 250 * (status != "open")
    assert site.incidents.store.covered_by(entry).total == (status == "silenced" or entry.expired(NOW))


def test_a_finding_opens_when_it_leaves_its_entry_or_the_entry_expires(site):
    site.incidents.allowlist.add(Entry.parse({"port": 443, "expires": "2023-11-15"}))
    site.feed(found(attack(30)))
    site.feed(found(attack(30, source_ip="10.0.0.3")))
    site.feed(found(attack(30) + attack(1, START + 30, destination_port=22)))
    site.feed(found(attack(32, source_ip="10.0.0.3")), NOW + DAY)
    assert site.story() == [("opened", 31), ("opened", 32)]


def test_the_offered_entry_names_the_behaviour_and_so_hides_no_other_attack_on_the_host(site):
    probes = attack(200, source_ip=lambda n: f"{n + 11}.0.0.1")
    site.feed(found(probes, behaviour="scattered probes", host=None))
    offered = Entry.offered_for(site.listed()[0])
    assert (offered.network, offered.target, offered.port, offered.sensor) == (None, "10.0.0.1", 443, "east")
    site.incidents.allowlist.add(offered)
    site.feed(found(attack(30, START + 1), behaviour="brute force"))
    site.hub.tick(NOW)
    assert site.statuses() == ["silenced", "open"]


def test_the_classifiers_incidents_are_silenced_too_however_an_address_is_written(site):
    site.incidents.allowlist.add(Entry.parse({"network": "2001:db8::"}))
    site.feed(batch(scan(20, "2001:0DB8:0000:0000:0000:0000:0000:0000")))
    assert site.statuses() == ["silenced"]


def test_the_file_is_read_again_and_a_broken_edit_changes_nothing(site, caplog):
    site.feed(found(scan(20)))
    site.allowlist.write_text('[[allow]]\nnetwork = "203.0.113.7"\nexpires = 2999-01-01\n')
    site.hub.tick(NOW)
    site.allowlist.write_text("[[allow]]\nnetwork = ")
    site.hub.tick(NOW + 2)
    site.hub.tick(NOW + 4)
    site.feed(found(scan(60, start=START + DAY)))
    assert site.statuses() == ["silenced"] * 2 and not site.incidents.store.hosts.page().hosts
    assert caplog.text.count("keeping the allowlist") == 1
    site.allowlist.write_text("")
    site.hub.tick(NOW + 6)
    assert site.statuses() == ["closed", "open"]
    assert site.story() == [("opened", 20), ("closed", 20), ("opened", 60)]


def test_nothing_overwrites_an_entry_unasked(site):
    allowlist, (first, second) = site.incidents.allowlist, (Entry.parse({"port": 22, "note": note}) for note in "ab")
    allowlist.add(first)
    allowlist.add(first)
    with pytest.raises(EntryExistsError):
        allowlist.add(second)
    assert allowlist.added == [first]
    allowlist.add(second, replace=True)
    assert allowlist.added == [second] and second.id == identity("None", "None", "22")  # as 0.1.0 stored it


def test_added_entries_outlive_a_restart_until_they_are_removed(site):
    site.incidents.allowlist.add(entry := Entry.parse({"port": 22, "note": "ours"}))
    site.close()
    site.open()
    assert site.incidents.allowlist.added == [entry]
    site.incidents.allowlist.remove(entry.id)
    assert site.incidents.allowlist.added == []


@pytest.mark.parametrize(
    "entry",
    [{}, {"note": "all"}, {"network": "10.0.0.1/8"}, {"port": "22"}, {"port": 1, "expires": "soon"}, {"net": 1},
     {"sensor": "east"}, {"behaviour": 5}],
)  # fmt: skip
def test_a_doubtful_entry_is_refused(entry):
    with pytest.raises(InputError, match="not an allowlist entry"):
        Entry.parse(entry)
