"""What a webhook hears from a running service while an analyst silences, dismisses and changes their mind."""

import json

import httpx

from detector.models.storage import save_model
from tests.detector.incidents.servers import receiving
from tests.producers.sensor_logs import CONN, lines, port_scan
from tests.support import Process, wait_until


def test_silencing_and_refusals_as_a_receiver_sees_them(site_model, tmp_path):
    save_model(site_model, tmp_path / "model")
    (log := tmp_path / "conn.log").touch()
    (tmp_path / "allow.toml").write_text('[[allow]]\nnetwork = "10.0.0.1"\nbehaviour = "scan"\n')
    options = "--follow", "--model", "model", "--out", "out", "--allowlist", "allow.toml", "--sensor", "east"
    with (
        receiving("http", answers=[400]) as hook,
        Process("run", log, *options, "--no-learn", "--listen", ":0", "--webhook", hook.url, cwd=tmp_path) as run,
        httpx.Client(base_url=f"{run.url}/api", timeout=60, trust_env=False) as api,
    ):

        def call(method, path, body=None, status=200):
            response = api.request(method, path, json=body)
            assert response.status_code == status, response.text
            return response.json()

        def scan_by(host, day, ports=100):
            """The incident, once the hub has heard of all its sessions."""
            probes = port_scan(f"10.0.0.{host}", "10.0.9.9", ports, CONN["ts"] + day * 86400)
            with log.open("a") as file:
                file.write(lines(*probes))
            query = f"/incidents?behaviour=scan&address=10.0.0.{host}&since={probes[-1]['ts'] - 0.01}"
            return wait_until(lambda: call("GET", query)["incidents"])[0]

        def heard():
            """The source of each scan that the webhook was told had opened."""
            wait_until(lambda: not call("GET", "/receivers")["receivers"][0]["backlog"])
            events = [json.loads(body) for *_, body in hook.got]
            openings = [
                each for each in events if (each["rule"]["name"], each["event"]["action"]) == ("scan", "opened")
            ]
            return [each["source"]["ip"] for each in openings]

        wait_until(lambda: run.metric("detector_hub_up"))
        first = scan_by(2, day=0)
        assert heard() == ["10.0.0.2"] and first["sensor"] == "east"
        (refusal,) = call("GET", "/refused")["events"]
        assert call("POST", "/refused/resend", {"ids": [refusal["id"]]}) == {"resent": 1}
        wait_until(lambda: not call("GET", "/refused")["total"])
        assert [body for *_, body in hook.got].count(hook.got[0][2]) == 2
        del hook.got[:]

        assert scan_by(1, day=1)["status"] == "silenced"
        answer = f"/incidents/{first['id']}/answer"
        assert call("POST", answer, {"answer": "expected"})["labelled"] == 0
        assert scan_by(2, day=2)["status"] == "silenced" and heard() == []
        larger = scan_by(2, day=3, ports=1000)
        assert heard() == ["10.0.0.2"] and call("GET", f"/incidents/{larger['id']}")["earlier"] == first["id"]
        assert [each["address"] for each in call("GET", "/hosts")["hosts"]] == ["10.0.0.2"]

        offered = call("GET", f"/incidents/{larger['id']}")["allow"]
        assert call("POST", "/allowlist/preview", offered)["total"] == 3
        entry = call("POST", "/allowlist", offered)
        call("POST", "/allowlist", offered | {"note": "another"}, status=409)
        call("DELETE", answer)
        assert scan_by(2, day=4, ports=1000)["status"] == "silenced" and heard() == ["10.0.0.2"]
        call("DELETE", f"/allowlist/{entry['entry_id']}")
        assert scan_by(3, day=4.01)["status"] == "open" and heard() == ["10.0.0.2", "10.0.0.2", "10.0.0.3"]
        assert call("GET", "/hosts/10.0.0.2")["total"] >= 4
        run.stop()
