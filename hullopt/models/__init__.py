"""The declarative CVXPY models. They are the definitions: built here, and never solved.

Each function returns an unsolved model with a ``.problem`` and its named variables, to be read,
extended or solved by hand. The data goes in as given, with no centering or scaling.
"""

from hullopt.models.ball import BallModel, enclosing_ball
from hullopt.models.ellipsoid import EllipsoidModel, enclosing_ellipsoid
from hullopt.models.pair import PairModel, closest_pair
from hullopt.models.point_to_hull import ProjectionModel, projection
from hullopt.models.polyhedron import PolyhedronModel, polyhedron_distance
from hullopt.models.reflective import ReflectiveModel, reflective_distance
from hullopt.models.support_function import SupportModel, support
from hullopt.models.svm import SvmH1Model, SvmH2Model, svm_h1, svm_h2

__all__ = [
    "BallModel",
    "EllipsoidModel",
    "PairModel",
    "PolyhedronModel",
    "ProjectionModel",
    "ReflectiveModel",
    "SupportModel",
    "SvmH1Model",
    "SvmH2Model",
    "closest_pair",
    "enclosing_ball",
    "enclosing_ellipsoid",
    "polyhedron_distance",
    "projection",
    "reflective_distance",
    "support",
    "svm_h1",
    "svm_h2",
]
