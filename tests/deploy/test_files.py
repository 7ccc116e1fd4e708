"""The files in deploy/, held to the programs that read them and to our own command line."""

import re
from pathlib import Path

import click
import pytest
import yaml

from detector.cli import main
from tests.deploy.commands import commands_in, commands_of, parse
from tests.support import ROOT, Process, detector, read_lines, wait_until

DEPLOY = ROOT / "deploy"
UNITS = sorted((DEPLOY / "systemd").glob("*.service"))
WITH_COMMANDS = [
    *UNITS,
    *(DEPLOY / name for name in ("Dockerfile", "zeek/detector.zeek", "suricata/detector.yaml")),
    *(ROOT / "docs" / name for name in ("deployment.md", "kafka.md", "running.md")),
]


@pytest.fixture
def relocated(tmp_path, monkeypatch):
    """Moves the paths in a text from a sensor box to a scratch folder, which has the example settings."""

    def relocate(text):
        return re.sub(r"(?<![\w/.:])/(etc|var|opt|tmp)/", rf"{tmp_path}/\1/", text)

    (settings := tmp_path / "etc/detector").mkdir(parents=True)
    (settings / "detector.toml").write_text(relocate((DEPLOY / "systemd/detector.toml").read_text()))
    for name in ("kafka-password", "ca.pem"):
        (settings / name).write_text("made up")
    (tmp_path / "monday.tar.gz").touch()
    monkeypatch.chdir(tmp_path)
    return relocate


@pytest.mark.parametrize("path", WITH_COMMANDS, ids=lambda path: path.name)
def test_every_command_in_a_file_is_parsed(path, relocated):
    commands = commands_in(relocated(path.read_text()))
    assert commands
    for arguments in commands:
        parse(arguments)


def test_a_wrong_command_would_be_noticed():
    for line in ("RUN true && detector run --roll hub", "ExecStart=/usr/bin/env detector walk"):
        with pytest.raises(click.UsageError):
            parse(*commands_in(line))


@pytest.mark.parametrize("stack", ["simulated", "dataset"])
def test_compose_runs_real_commands_and_exposes_nothing(services, stack):
    variables = {each.envvar for each in main.commands["run"].params}
    for service in services[stack].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert not re.search("PASSWORD|TOKEN|SECRET", " ".join(service.get("environment", {})))
        mounts = [each for each in service.get("volumes", []) if each["type"] == "bind"]
        assert all(
            each["read_only"] and (each["target"] == "/data" or Path(each["source"]).is_dir()) for each in mounts
        )
        if "build" in service:
            assert set(service.get("environment", {})) <= variables
            assert list(map(parse, commands_of(service)))
    assert "ports" not in services[stack]["worker"]  # or it could not be scaled
    assert services[stack]["grafana"]["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"


def test_grafana_is_provisioned_with_what_compose_mounts(services):
    grafana, provisioning = services["simulated"]["grafana"], DEPLOY / "grafana/provisioning"
    mounted = {each["target"]: Path(each["source"]) for each in grafana["volumes"]}
    (provider,) = yaml.safe_load((provisioning / "dashboards/detector.yml").read_text())["providers"]
    home = Path(grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert str(home.parent) == provider["options"]["path"]
    assert (mounted[str(home.parent)] / home.name).is_file()
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{services['simulated']['prometheus']['ports'][0]['target']}"


def test_the_image_is_not_root():
    assert re.findall(r"^USER (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE) == ["10001"]


def test_systemd_accepts_the_units(tool):
    assert len(UNITS) == 2
    assert "detector" not in tool("systemd-analyze", "verify", *UNITS)  # it only warns of a key that it ignores


def test_the_units_command_scores_a_sensors_log_once_through_a_rotation_of_its_verdicts(relocated, tmp_path):
    (log := tmp_path / "opt/zeek/logs/current/conn.log").parent.mkdir(parents=True)
    lines = detector("simulate", "--seconds", 70, "--labelled", 0).stdout.splitlines(keepends=True)
    log.write_text("".join(lines[:-100]))
    sessions, verdicts = sum(not line.startswith("#") for line in lines), tmp_path / "var/lib/detector/verdicts"
    (arguments,) = commands_in(relocated((DEPLOY / "systemd/detector.service").read_text()))
    (old := tmp_path / "rotated").mkdir()
    with Process(*arguments, "--listen", ":0") as service:
        wait_until(lambda: service.metric("detector_sessions_total") == sessions - 100, 120)
        for path in verdicts.glob("*.jsonl"):
            path.rename(old / path.name)
        service.stop()
    with log.open("a") as file:
        file.writelines(lines[-100:])
    with Process(*arguments, "--listen", ":0") as service:
        wait_until(lambda: service.metric("detector_sessions_total") == 100)
        service.stop()
    ids = [verdict["id"] for folder in (old, verdicts) for verdict in read_lines(folder)]
    assert len(ids) == len(set(ids)) == sessions


def test_the_alert_rules_pass_their_unit_tests_and_each_has_one(tool):
    rules = (DEPLOY / "prometheus/alerts.yml").read_text().count("- alert: ")
    assert f"{rules} rules found" in tool("promtool", "check", "config", "prometheus/prometheus.yml")
    tool("promtool", "test", "rules", "prometheus/alerts.test.yml")
    (group,) = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
    cases = yaml.safe_load((DEPLOY / "prometheus/alerts.test.yml").read_text())["tests"]
    fired = {each["alertname"] for case in cases for each in case["alert_rule_test"] if each["exp_alerts"]}
    assert fired == {rule["alert"] for rule in group["rules"]}
