"""Messages for people, in Slack and Microsoft Teams. Text from a log goes only where it cannot be markup."""

import time
from html import escape
from textwrap import shorten
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

from detector.incidents.receivers.receiver import Event
from detector.incidents.receivers.webhook import Reply, Webhook

_LONGEST_TITLE, _LONGEST_TEXT = 150, 1500
"""Slack takes 150 characters in a header and 3,000 in a section, and Teams about 28 KB in all."""
_SLACK_SET_UP_FAULTS = "invalid_token", "no_service", "no_team", "team_disabled", "not_found", "is_archived"
_TEAMS_FAILURE = "Microsoft Teams endpoint returned HTTP error "


class ChatMessage(NamedTuple):
    title: str
    reason: str
    facts: str
    link: str | None


class Chat(Webhook):
    """It tells of an incident when it opens and when it becomes more severe, not each time that it grows."""

    seconds_apart: float
    _sent_at = -float("inf")

    def wants(self, event: Event) -> bool:
        return super().wants(event) and (event["event"]["action"] == "opened" or "escalated" in event["detector"])

    def _post(self, body: bytes, headers: dict[str, str]) -> Reply:
        time.sleep(max(0, self._sent_at + self.seconds_apart - time.monotonic()))
        self._sent_at = time.monotonic()
        return super()._post(body, headers)

    def _message(self, event: Event) -> ChatMessage:
        details, incident_id, console = event["detector"], event["event"]["id"], self._console_url()
        facts = {
            "Host": details.get("host"),
            "Sensor": event.get("observer", {}).get("name"),
            "Sessions": f"{details['sessions']:,}",
            "Since": f"{event['event']['start'][:16].replace('T', ' ')} UTC",
            "Incident": incident_id,
        }
        severity = f"Now {details['severity']}" if "escalated" in details else details["severity"].capitalize()
        return ChatMessage(
            shorten(f"{severity}: {event['message']}", _LONGEST_TITLE),
            shorten(event["event"]["reason"] or event["message"], _LONGEST_TEXT),
            shorten(" · ".join(f"{name}: {value}" for name, value in facts.items() if value), _LONGEST_TEXT),
            console and f"{console.rstrip('/')}/incidents?id={quote(incident_id, '')}",
        )


class Slack(Chat):
    """An incoming webhook."""

    seconds_apart = 1

    def _body(self, event: Event) -> bytes:
        message = self._message(event)
        title, reason, facts = ({"type": "plain_text", "text": text, "emoji": False} for text in message[:3])
        link = {"type": "mrkdwn", "text": f"<{escape(message.link or '', False)}|Open the incident>"}
        blocks = [
            {"type": "header", "text": title},
            {"type": "section", "text": reason},
            {"type": "context", "elements": [facts, link] if message.link else [facts]},
        ]
        # Slack must not fetch a preview of an attacker's domain.
        return orjson.dumps({"text": escape(message.title, False), "blocks": blocks, "unfurl_links": False})

    def _is_wrong_set_up(self, reply: Reply) -> bool:
        return super()._is_wrong_set_up(reply) or any(fault in reply.text for fault in _SLACK_SET_UP_FAULTS)


class Teams(Chat):
    """An Adaptive Card, for a workflow's webhook or an older connector's."""

    seconds_apart = 0.3

    def _body(self, event: Event) -> bytes:
        message = self._message(event)
        link = {"type": "Action.OpenUrl", "title": "Open the incident", "url": message.link}
        card = {
            "type": "AdaptiveCard",
            "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
            "version": "1.2",
            "body": [
                _plain_text(message.title, weight="Bolder", size="Medium"),
                _plain_text(message.reason),
                _plain_text(message.facts, isSubtle=True, size="Small"),
            ],
            "actions": [link] if message.link else [],
        }
        attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
        return orjson.dumps({"type": "message", "attachments": [attachment]})

    def _refusal(self, reply: Reply) -> str | None:
        """A connector answers 200, and names the true status in its text."""
        status = reply.text.partition(_TEAMS_FAILURE)[2][:3]
        return super()._refusal(reply._replace(status=int(status)) if status.isdecimal() else reply)


def _plain_text(text: str, **style: Any) -> dict[str, Any]:
    """A text run, unlike a text block, is not read as Markdown."""
    return {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": text, **style}]}
