import json
import re

from detector.cli.hub_client import HubClient
from producers.kafka.admin import admin_client
from tests.support import Process, detector, wait_until


def test_it_says_that_it_is_simulated_and_follows_an_answer_given_in_the_console(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("BROWSER", f"touch {tmp_path / 'opened'} %s")
    with Process("demo", "--seconds", 600, "--listen", ":0", "--json") as demo:
        hub = HubClient(demo.wait_for_log(r"The console is at (\S+)", 180)[1], None)
        (incident,) = wait_until(lambda: hub.call("/incidents")["incidents"], 120)
        hub.call(f"/incidents/{incident['id']}/answer", {"answer": "false-alarm"})
        demo.wait_for_log("The incident is dismissed", 120)
        result = json.loads(demo.stop())
        story = demo.log
    assert story.startswith("This traffic is simulated") and "\x1b" not in story
    assert not re.search(r"(INFO|WARNING) (?!(still )?compiling)", story)
    assert incident["title"] in story and 'You answered "false alarm"' in story
    assert f"{hub.url}/incidents?id={incident['id']}" in story
    assert re.search(r"after it +(\d+) check-ins: \1 benign", story)
    assert result["sessions"] == result["benign"] + result["ambiguous"] + result["malicious"] > 0
    assert result["simulated"] and result["incidents"] == 1
    assert min(result["labels"], result["retrains"], result["generation"]) >= 1
    assert not list(tmp_path.iterdir())  # no browser was opened, and nothing is left behind


def test_through_kafka_it_answers_and_ends_by_itself_and_leaves_no_topics(kafka, at_kafka):
    done = detector("demo", "--seconds", 1, "--listen", ":0", *at_kafka)
    assert int(re.match(r"Scored ([\d,]+) simulated sessions", done.stdout)[1].replace(",", "")) > 4000
    assert f"{kafka.prefix}-demo-" in done.stderr and 'the demo answered "attack"' in done.stderr
    assert re.search(r"before the answer .* ambiguous\n.*after it +(\d+) check-ins: \1 malicious", done.stderr)
    assert "changed the verdict of none" in done.stderr
    with admin_client(kafka) as admin:
        wait_until(lambda: not any(topic.startswith(kafka.prefix) for topic in admin.list_topics()))
