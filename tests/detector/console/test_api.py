"""The hub's API, over HTTP."""

import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.detector.console.site import ASK_ABOUT_ALL, Site
from tests.detector.incidents.flows import ordinary, scan
from tests.made_up import kyoto_sessions


def teach_that_ssh_attacks(site):
    """Labels enough for a promotion."""
    site.score(sessions := kyoto_sessions(300, seed=1, shifted=True))
    truth = {line: "benign" if session["label"] == 1 else "malicious" for line, session in enumerate(sessions, 1)}
    ids = [session["id"] for session in site.open_sessions()]
    site.post("/labels", [{"id": each, "label": truth[int(each.rpartition("-")[2])]} for each in ids])
    site.retrain()


def test_the_overview_counts_what_was_scored(kyoto):
    empty = kyoto.get("/overview")
    assert (empty["traffic"]["sessions"], empty["traffic"]["heard_at"], empty["open_incidents"]) == (0, None, None)
    kyoto.score([*kyoto_sessions(200, seed=1), {"duration": "long"}])
    overview = kyoto.get("/overview")
    traffic, learning = overview["traffic"], overview["learning"]
    assert (traffic["sessions"], sum(traffic["verdicts"].values()), traffic["rejected"]) == (200, 200, 1)
    assert traffic["drift"].keys() == overview["meanings"].keys() != set()
    assert learning["open_requests"] == len(kyoto.open_sessions()) > 100
    assert learning["effect"] == "untried"


def test_a_scan_is_one_group_and_completed_connections_group_by_target(sensor):
    browsing = [each | {"state": "SF", "destination_ip": f"192.0.2.{n % 2}"} for n, each in enumerate(ordinary(40))]
    sensor.score([*scan(150, state="S0"), *browsing])
    groups = sensor.get("/reviews")
    assert [group["sessions"][0]["source"] for group in groups] == ["203.0.113.7", "10.0.0.2", "10.0.0.2"]
    largest = sensor.get(f"/reviews/{groups[0]['id']}")
    assert largest["size"] == groups[0]["size"] > len(largest["sessions"]) == 100
    assert largest["sessions"][0] == groups[0]["sessions"][0]
    assert sensor.get("/reviews?offset=1&limit=1") == groups[1:2]


def test_ambiguous_sessions_come_first_and_a_reason_narrows_the_queue(kyoto):
    kyoto.score(kyoto_sessions(600, seed=1))
    reasons = [group["sessions"][0]["reason"] for group in kyoto.get("/reviews?limit=500")]
    assert reasons[0] == "ambiguous" != reasons[-1]
    assert reasons == sorted(reasons, key=lambda reason: reason != "ambiguous")
    assert {group["sessions"][0]["reason"] for group in kyoto.get("/reviews?reason=audit")} == {"audit"}


def test_a_session_is_explained_by_its_votes_and_fields(kyoto, model):
    kyoto.score(kyoto_sessions(50, seed=1))
    attack = max(kyoto.open_sessions(), key=lambda session: session["score"])
    explained = kyoto.get(f"/sessions/{attack['id']}")
    assert explained["score"] == pytest.approx(attack["score"], abs=1e-5)
    assert tuple(explained["votes"]) == tuple(model.base.ensemble.names)
    assert explained["drivers"][0]["field"] == "source_bytes"
    assert re.fullmatch(r"[\d,]+ to [\d,]+", explained["drivers"][0]["normal"])


def test_labels_are_stored_all_or_none_and_can_be_taken_back(kyoto):
    kyoto.score(kyoto_sessions(20, seed=1))
    first, *others = kyoto.open_sessions()
    label = {"id": first["id"], "label": "benign"}
    assert "nobody" in kyoto.post("/labels", [label, label | {"id": "nobody"}], 404)["detail"]
    assert "evil" in kyoto.post("/labels", [label, label | {"label": "evil"}], 422)["detail"]
    assert first in kyoto.open_sessions()
    assert kyoto.post("/labels", [label]) == {"stored": 1}
    assert {each["id"] for each in kyoto.open_sessions()} == {each["id"] for each in others}
    kyoto.post("/labels", [label | {"label": None}])
    assert first in kyoto.open_sessions()


def test_a_generation_has_its_evidence_and_can_be_rolled_back_and_served_again(kyoto):
    assert "nothing to roll back" in kyoto.post("/models/rollback", status=422)["detail"]
    teach_that_ssh_attacks(kyoto)
    latest, trained = kyoto.get("/models")
    assert (latest["outcome"], latest["serving"], trained["serving"]) == ("promoted", True, False)
    assert latest["evidence"]["challenger"]["recall"] > latest["evidence"]["serving"]["recall"]
    assert kyoto.post("/models/rollback")["serving"].endswith(".0")
    assert [each["pinned"] for each in kyoto.get("/models")] == [False, True]
    assert kyoto.post("/models/1/pin") == kyoto.post("/models/unpin") == {"serving": kyoto.hub.serving.name}
    assert kyoto.get("/learning")["serving"] == latest
    assert "cannot serve" in kyoto.post("/models/7/pin", status=422)["detail"]


def test_without_learning_the_trained_model_is_shown_serving(model, tmp_path):
    with Site(model, tmp_path) as site:
        teach_that_ssh_attacks(site)
    with Site(model, tmp_path, replace(ASK_ABOUT_ALL, enabled=False)) as site:
        assert [each["serving"] for each in site.get("/models")] == [False, True]
        assert site.get("/learning")["effect"] == "off"
        assert "--no-learn" in site.post("/models/1/pin", status=422)["detail"]


def test_not_an_attack_dismisses_labels_and_offers_an_entry_that_silences_the_next(sensor):
    sensor.score([*scan(60), *scan(30, "203.0.113.99")])
    assert sensor.get("/incidents")["total"] == sensor.get("/overview")["open_incidents"] == 2
    (incident,) = sensor.get("/incidents?address=203.0.113.7")["incidents"]
    detail = sensor.get(path := f"/incidents/{incident['id']}")
    assert detail["top"]["sources"] == [["203.0.113.7", 60]]
    assert sensor.post(f"{path}/not-an-attack") == {"labelled": len(detail["samples"])}
    assert sensor.get("/learning")["new_labels"] == len(detail["samples"]) > 0
    assert sensor.get(path)["incident"]["status"] == "dismissed"

    added = sensor.post("/allowlist", detail["allow"])
    sensor.score(scan(60, start=incident["last"] + 86400))
    assert sensor.get("/incidents?status=silenced")["total"] == sensor.get("/incidents?status=open")["total"] == 1
    (entry,) = sensor.get("/allowlist")["entries"]
    assert (entry["network"], entry["target"], entry["port"]) == ("203.0.113.7/32", "10.0.0.1/32", None)
    sensor.call("DELETE", f"/allowlist/{added['entry_id']}")
    assert sensor.get("/allowlist")["entries"] == []


def test_a_dataset_has_no_incidents_and_says_why(kyoto):
    for path in ("/incidents", "/incidents/any", "/allowlist"):
        assert "Zeek and Suricata" in kyoto.get(path, 404)["detail"]


def test_every_route_is_described_and_no_input_makes_one_fail(sensor):
    sensor.score(scan(30))
    paths = sensor.http.get("/openapi.json").json()["paths"]
    routes = [(method, path, route) for path, methods in paths.items() for method, route in methods.items()]
    assert all(route["description"] for *_, route in routes)
    words = st.sampled_from(["", "-1", "0", "nan", "9" * 30, "%00", "%ff", "%27", "é", "open", "latest"])
    fields = st.sampled_from(["id", "label", "session", "network", "target", "port", "expires", "note"])
    bodies = st.recursive(
        st.none() | st.integers() | words | st.just("benign"),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(fields, inner, max_size=3),
    )

    @settings(max_examples=300)
    @given(st.sampled_from(routes), bodies, st.data())
    def answers(chosen, body, data):
        method, path, route = chosen
        names = [each["name"] for each in route.get("parameters", []) if each["in"] == "query"]
        query = "&".join(f"{name}={data.draw(words)}" for name in names if data.draw(st.booleans()))
        path = re.sub(r"\{\w+}", lambda _: data.draw(words) or "x", path)
        response = sensor.http.request(method, f"{path}?{query}", json=body if method == "post" else None)
        assert response.status_code == 200 or (response.is_client_error and response.json()["detail"])

    answers()
    for body in (b"{", b"\xff", b'[{"id": "\\ud800", "label": null}]', b"[" * 100_000):
        response = sensor.http.post("/api/labels", content=body, headers={"Content-Type": "application/json"})
        assert response.is_client_error
