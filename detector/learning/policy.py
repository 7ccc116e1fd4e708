"""The settings of learning. Imports nothing heavy, for the command line's sake."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearningPolicy:
    enabled: bool = True
    label_budget: float | None = None
    """The share of sessions to ask labels for. By default, `replay_budget` or `labels_per_hour`."""
    replay_budget: float = 0.01
    """The share to ask for when sessions carry their own label."""
    labels_per_hour: float = 60
    """How many to ask for when a person must give the labels."""
    label_delay: int = 1000
    """How many more sessions are scored before a session's own label answers the request for it."""
    window: int = 10_000
    """The most labelled sessions in a fit; each class may fill half."""
    retrain_labels: int = 10
    """This many new labels start a fit, or a thirtieth of the window's labels if that is more."""
    retrain_seconds: float = 30
    """Any new label from a person starts a fit once the last one is this old."""
    retrain_sessions: int = 50_000
    """In a replay, any new label starts a fit once this many sessions have been scored since the last."""
    wait_for_fit: bool = False
    """Pause scoring for each fit, so that a replay learns the same at any speed."""
    seed: int = 0
    ambiguous_share: float | None = None
    """The ceiling on ambiguous verdicts, in place of the model's own. It is held even when learning is off."""
