"""Who may use the hub: tokens, Origin and Host."""

import os
import re
import stat

import httpx
import pytest

from detector.console.front import PAGES
from detector.console.guard import MAX_BODY_BYTES, PROBES
from tests.detector.console.site import Site
from tests.made_up import write_kyoto
from tests.support import Process, detector, wait_until

TOKEN = "a-token-for-this-test"
PRIVATE = (*PAGES, "/openapi.json", "/api/overview", "/metrics/", "/anything")


def statuses(site, paths, **options):
    return {site.http.get(path, **options).status_code for path in paths}


def test_beyond_loopback_all_but_health_and_metrics_need_the_token_that_the_hub_keeps(model, tmp_path):
    with Site(model, tmp_path, host="0.0.0.0") as site:
        token = (tmp_path / "token").read_text()
        assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
        assert statuses(site, PROBES, headers={"Host": "hub:8707"}) == {200}
        assert statuses(site, PRIVATE) == {401}
        assert site.http.post("/api/models/unpin").status_code == 401
        for wrong in ("Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0", "Basic !", "Basic Og==", token):
            assert statuses(site, PAGES, headers={"Authorization": wrong}) == {401}
        assert statuses(site, PAGES, headers={"Authorization": f"Bearer {token}", "Host": "hub:8707"}) == {200}
    with Site(model, tmp_path, host="0.0.0.0") as site:
        assert statuses(site, ["/", "/api/overview"], auth=("anyone", token)) == {200}


@pytest.mark.parametrize("token", [None, TOKEN])
def test_another_origin_is_refused_even_with_the_token(model, tmp_path, token):
    with Site(model, tmp_path, token=token) as site:
        site.http.auth = token and ("", token)
        for origin in ("http://foreign.example", "null", "http://127.0.0.1:1", f"{site.url}.foreign.example"):
            for method, path in (("GET", "/api/overview"), ("POST", "/api/models/unpin"), ("OPTIONS", "/api/labels")):
                response = site.http.request(method, path, headers={"Origin": origin})
                assert response.status_code == 403
                assert "access-control-allow-origin" not in response.headers
        assert statuses(site, PROBES, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"}) == {403}
        assert statuses(site, PAGES, headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}) == {200}
        assert site.http.post("/api/models/unpin", headers={"Origin": site.url}).status_code == 200


def test_loopback_answers_only_to_its_own_names(kyoto):
    for host in ("foreign.example", "localhost.foreign.example:80", "127.0.0.1.foreign.example", "[", "192.0.2.1"):
        assert statuses(kyoto, (*PRIVATE, *PROBES), headers={"Host": host, "Origin": f"http://{host}"}) == {403}
    for host in ("localhost", "LOCALHOST:9000", "127.0.0.1:8707", "[::1]:8707"):
        assert statuses(kyoto, (*PAGES, *PROBES), headers={"Host": host}) == {200}


def test_a_browser_keeps_the_scripts_and_nothing_else(model, tmp_path):
    with Site(model, tmp_path, token=TOKEN) as site:
        script = re.search(r'src="(\S+main.js)"', site.http.get("/", auth=("", TOKEN)).text)[1]
        assert "immutable" in site.http.get(script, auth=("", TOKEN)).headers["cache-control"]
        assert statuses(site, [script]) == {401}
        others = site.http.get(script), *(site.http.get(path, auth=("", TOKEN)) for path in PRIVATE)
        assert {response.headers["cache-control"] for response in others} == {"no-store"}


def test_a_body_must_be_json_of_a_stated_and_modest_length(kyoto):
    assert "Content-Type" in kyoto.http.post("/api/labels", content=b"[]").json()["detail"]
    assert kyoto.http.post("/api/labels", content=iter([b"[]"])).status_code == 411
    assert kyoto.http.post("/api/labels", content=b" " * (MAX_BODY_BYTES + 1)).status_code == 413


def test_run_and_its_clients_take_the_token_from_a_file_or_a_variable(model_folder, tmp_path):
    (file := tmp_path / "secret").write_text(TOKEN + "\n")
    run = ("run", write_kyoto(tmp_path / "day.txt", 10), "--follow", "--model", model_folder, "--out", tmp_path / "out")
    with Process(*run, "--listen", ":0", "--token-file", file, "--verbose") as hub:
        assert "DETECTOR_TOKEN" in detector("models", "--hub", hub.url, fails=True).stderr
        assert "serving" in detector("models", "--hub", hub.url, env=os.environ | {"DETECTOR_TOKEN": TOKEN}).stdout
        hub.stop()
        assert TOKEN not in hub.log
    assert "16 or more" in detector(*run, env=os.environ | {"DETECTOR_TOKEN": "short"}, fails=True).stderr


def test_a_hub_with_no_model_yet_has_its_token_and_says_what_it_waits_for(tmp_path):
    (log := tmp_path / "conn.log").touch()
    with Process(
        "run", log, "--follow", "--out", tmp_path / "out", "--state", tmp_path, "--listen", "0.0.0.0:0"
    ) as hub:
        with httpx.Client(base_url=hub.url.replace("0.0.0.0", "127.0.0.1"), trust_env=False) as http:
            assert [http.get(path).status_code for path in ("/", "/healthz", "/readyz")] == [401, 200, 503]
            wait_until(lambda: "waiting for" in http.get("/", auth=("", (tmp_path / "token").read_text())).text)
        hub.stop()
