"""What a baseline needs, and what its model says of it. Light enough for `run` to import at start-up."""

from datetime import UTC, datetime
from typing import Any

MIN_SESSIONS = 1000
"""A cold start waits for this many."""
FEWEST_SESSIONS = 50
"""A model is refused for fewer. Near this number it knows little but the simulated traffic."""
MAX_SESSIONS = 200_000
"""A sample of this many is as good as all."""
FULL_SECONDS = 24 * 3600


def is_a_day(seconds: float) -> bool:
    return seconds >= 0.98 * FULL_SECONDS  # a day's log has no session at either midnight


def is_provisional(notes: dict[str, Any]) -> bool:
    """Whether the model is from a baseline that spans less than a day, and so has not seen the site's daily round."""
    return bool(notes.get("baseline", {}).get("provisional"))


def describe_baseline(notes: dict[str, Any]) -> str:
    baseline = notes["baseline"]
    first, last = (f"{datetime.fromtimestamp(baseline[end], UTC):%Y-%m-%d %H:%M}" for end in ("first", "last"))
    lines = [
        f"The baseline is {baseline['sessions']:,} sessions from {first} to {last} UTC, "
        f"of which {baseline['kept']:,} were taken as benign."
    ]
    lines += [
        f"  Set aside {each['sessions']:,} {each['reason']}, most from {', '.join(each['sources'])}."
        for each in baseline["set_aside"]
    ]
    if is_provisional(notes):
        lines.append("The model is provisional, because the baseline is small or spans less than a day.")
    return "\n".join(lines)
