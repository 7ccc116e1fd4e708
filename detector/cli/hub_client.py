"""Calling a running hub's API."""

import json
from dataclasses import dataclass, field
from typing import Any

from detector.app.settings import DEFAULT_ADDRESS
from detector.cli.framework import option, options
from detector.cli.token import token_option
from producers.errors import DetectorError

hub_options = options(
    option("--hub", metavar="URL", default="http://{}:{}".format(*DEFAULT_ADDRESS), help="Where the hub listens."),
    token_option,
)


@dataclass(frozen=True)
class HubClient:
    url: str
    token: str | None = field(repr=False)

    def call(self, path: str, body: object = None) -> Any:
        """A POST if there is a body, and otherwise a GET. The token goes to no proxy and follows no redirect."""
        from http.client import HTTPException
        from urllib.error import HTTPError
        from urllib.request import ProxyHandler, Request, build_opener

        url = (self.url if "://" in self.url else f"http://{self.url}").rstrip("/") + "/api" + path
        data = None if body is None else json.dumps(body).encode()
        try:
            request = Request(url, data, {"Content-Type": "application/json"})
            if self.token:
                request.add_unredirected_header("Authorization", f"Bearer {self.token}")
            with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
                return json.load(response)
        except HTTPError as error:
            is_json = error.headers.get_content_type() == "application/json"
            raise DetectorError(f"the hub refused: {json.load(error).get('detail') if is_json else error}") from None
        except (OSError, ValueError, HTTPException) as error:
            raise DetectorError(f"no hub answers at {self.url} ({error}); is `detector run` listening there?") from None
