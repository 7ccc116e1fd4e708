"""The options of `detector train` that say what kind of model to fit."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from detector.cli.framework import option, options
from detector.cli.options import ambiguous_share

if TYPE_CHECKING:
    from detector.training.presets import Recipe

# Named here as well as where they are defined, so that --help need not import scikit-learn.
PRESETS = ("default", "song", "chou")
MEMBERS = (
    "decision-tree", "random-forest", "gradient-boosting", "perceptron", "fuzzy-knn", "naive-bayes", "gaussian-bayes",
)  # fmt: skip
FUSIONS = ("majority", "average", "dempster-shafer", "bayesian")


def _feature_groups(_context: click.Context, _parameter: click.Parameter, texts: list[str]) -> dict[str, list[str]]:
    pairs = [text.partition("=") for text in texts]
    groups = {name: fields.replace(",", " ").split() for name, _, fields in pairs}
    if not all(groups.values()) or len(groups) < len(texts):
        raise click.BadParameter("write each as NAME=FIELD,FIELD, with a name of its own")
    return groups


recipe_options = options(
    option("--preset", type=click.Choice(PRESETS), default="default", help="The features, members and fusion rule."),
    option(
        "--member",
        "members",
        type=click.Choice(MEMBERS),
        metavar="NAME",
        multiple=True,
        help=f"Repeat it to replace the preset's members: {', '.join(MEMBERS)}.",
    ),
    option("--fusion", type=click.Choice(FUSIONS), help="Replaces the preset's rule for fusing the members' votes."),
    option(
        "--feature-group",
        "groups",
        metavar="NAME=FIELD,...",
        multiple=True,
        callback=_feature_groups,
        help="Repeat it to fit every member on each group, and fuse within and then across them.",
    ),
    option(
        "--threshold",
        type=click.FloatRange(0, 0.5, min_open=True, max_open=True),
        help="Fix the band: scores from this to 1 minus this are ambiguous.  [default: it moves; 0.2 for song]",
    ),
    ambiguous_share,
)


def chosen_recipe(given: dict[str, Any]) -> "Recipe":
    from detector.models import fusion
    from detector.training import members, presets

    preset = presets.PRESETS[given["preset"]]
    if given["ambiguous_share"] and (given["threshold"] or preset.threshold):
        raise click.UsageError("--ambiguous-share moves the band, which --threshold and --preset song fix; choose one")
    fits = members.MEMBERS | dict(preset.members)
    return replace(
        preset,
        members={name: fits[name] for name in given["members"]} or preset.members,
        fusion=fusion.FUSIONS[given["fusion"].replace("-", "_")] if given["fusion"] else preset.fusion,
        groups=given["groups"] or preset.groups,
        threshold=given["threshold"] or preset.threshold,
        ambiguous_share=given["ambiguous_share"],
    )
