"""Which solve path a hull takes, and what would make it faster."""

from hullopt.exact.operations.dispatch import get_path_name, select_path
from hullopt.exact.preprocessing.point_set import PointSet
from hullopt.hulls.base import Hull, find_defining_class, has_linear_oracle
from hullopt.hulls.box import has_closed_form_support

_RECOGNIZED_FORMS = (
    "Faster paths take bounds on the weights, with either one L1, L2, entropy or KL constraint, or "
    "a few linear constraints."
)


def diagnose_path(point_set: PointSet) -> tuple[str, list[str]]:
    """Return the name of the path for Euclidean distances, and suggestions to speed it up."""
    core, _ = point_set.undilated
    name, hull = get_path_name(select_path([core], None)[0]), core.hull
    if name != "conic":
        return name, []
    if hull.has_offset:
        suggestions = [
            "Only the conic path models offset_constraints. If the offset is a Euclidean ball, "
            "use hullopt.Dilated, which keeps the path of the hull that it wraps."
        ]
    else:
        suggestions = [f"{_describe_obstacle(core)} {_RECOGNIZED_FORMS}", _suggest_oracle(hull)]
    if not has_closed_form_support(hull):
        suggestions.append("Define support to make certificates independent of the solver.")
    return name, suggestions


def _describe_obstacle(point_set: PointSet) -> str:
    structure = point_set.structure
    if structure.dropped:
        return f"Not recognized: {'; '.join(structure.dropped)}."
    if structure.ball and structure.linear_constraint_count:
        return f"The hull combines linear constraints with a ball ({structure.ball.kind})."
    if not structure.sums_to_one:
        return "The weights have a free sum, and other constraints than lower bounds."
    return "The constraints are recognized, but no faster path takes this combination of them."


def _suggest_oracle(hull: Hull) -> str:
    if find_defining_class(hull, "maximize_linear") is not Hull and not has_linear_oracle(hull):
        return (
            "The inherited maximize_linear is not used, since it was written for other "
            f"constraints. Define it in {type(hull).__name__}."
        )
    return "If the hull is bounded, define maximize_linear to take the oracle path."
