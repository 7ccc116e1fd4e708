"""The Compose stack's own commands, run as processes and scraped by a real Prometheus."""

import json
import math
import os
import re
import subprocess
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from urllib.parse import urlencode
from urllib.request import urlopen
from uuid import uuid4

import pytest
import yaml

from tests.deploy.commands import commands_of
from tests.support import ROOT, Process, free_ports, wait_until

PROMETHEUS = ROOT / "deploy/prometheus"
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/detector.json").read_text())
QUERIES = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]


@pytest.fixture(scope="module")
def stack(services, tool, bootstrap, tmp_path_factory):
    """As in compose.yaml, but for addresses: everything listens on loopback."""
    tool("prometheus", "--version")
    folder, services = tmp_path_factory.mktemp("stack"), services["simulated"]
    ours = {"DETECTOR_BOOTSTRAP": bootstrap, "XDG_STATE_HOME": str(folder)}
    ours |= dict.fromkeys(("DETECTOR_PREFIX", "DETECTOR_GROUP"), f"stack-{uuid4().hex[:8]}")
    with ExitStack() as running:

        def start(*arguments, **options):
            return running.enter_context(Process(*arguments, cwd=folder, env=os.environ | ours, **options))

        simulate, replay = commands_of(services["replay"])
        start(*replay, stdin=start(*simulate).popen.stdout)
        roles = ["hub", *["worker"] * services["worker"]["deploy"]["replicas"]]
        processes = [start(*on_a_free_port(services[role]["command"])) for role in roles]
        wait_until(lambda: all(each.metric("detector_sessions_total") for each in processes[1:]), 240, "verdicts")
        address = f"127.0.0.1:{free_ports(1)}"
        prometheus = subprocess.Popen(
            ["prometheus", f"--config.file={scraping(processes, folder)}", f"--web.listen-address={address}",
             f"--storage.tsdb.path={folder}/series", "--log.level=error"]
        )  # fmt: skip
        running.callback(prometheus.wait)
        running.callback(prometheus.kill)
        yield SimpleNamespace(processes=processes, api=f"http://{address}/api/v1")


def on_a_free_port(command):
    at = command.index("--listen") + 1
    return [*command[:at], ":0", *command[at + 1 :]]


def scraping(processes, folder):
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [each.url.removeprefix("http://") for each in processes]}]
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(PROMETHEUS / name) for name in config["rule_files"]]
    (path := folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    return path


def values(stack, query):
    """The numbers that a query returns now; none while Prometheus is starting."""
    query = query.replace("$job", "detector").replace("$__rate_interval", "1m")
    with suppress(OSError), urlopen(f"{stack.api}/query?{urlencode({'query': query})}") as response:
        numbers = [float(each["value"][1]) for each in json.load(response)["data"]["result"]]
        return list(filter(math.isfinite, numbers))
    return []


def test_every_dashboard_query_returns_data(stack):
    empty, deadline = QUERIES, time.monotonic() + 90
    while (empty := [query for query in empty if not values(stack, query)]) and time.monotonic() < deadline:
        time.sleep(0.5)
    assert QUERIES
    assert not empty
    wait_until(lambda: values(stack, "up") == [1] * len(stack.processes), what="every process to be scraped")
    assert wait_until(lambda: values(stack, "sum(rate(detector_sessions_total[5s])) > 50"), what="live traffic")


def test_every_metric_that_a_rule_names_is_scraped_and_a_healthy_stack_raises_no_critical_alert(stack):
    for name in set(re.findall(r"detector_\w+", (PROMETHEUS / "alerts.yml").read_text())):
        wait_until(lambda: values(stack, name), 30, name)  # noqa: B023
    wait_until(lambda: not values(stack, 'ALERTS{severity="critical"}'), 30, "the alerts to clear")
    with urlopen(f"{stack.api}/rules") as response:
        (group,) = json.load(response)["data"]["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}


def test_promtool_accepts_the_metrics(stack, tool):
    for process in stack.processes:
        assert tool("promtool", "check", "metrics", input=process.get("/metrics")) == ""
