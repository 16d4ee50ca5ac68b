from . import models as models
from . import plot as plot
from .errors import CertificationError as CertificationError
from .errors import HullOptError as HullOptError
from .errors import InputError as InputError
from .errors import NotSeparableError as NotSeparableError
from .errors import SolverError as SolverError
from .estimators.ellipsoid_detector import EllipsoidDetector as EllipsoidDetector
from .estimators.hull_novelty_detector import HullNoveltyDetector as HullNoveltyDetector
from .estimators.karch_classifier import KArchClassifier as KArchClassifier
from .estimators.karch_ensemble import KArchEnsemble as KArchEnsemble
from .estimators.karch_search import KArchSearch as KArchSearch
from .estimators.max_margin_classifier import MaxMarginClassifier as MaxMarginClassifier
from .estimators.nearest_hull_classifier import NearestHullClassifier as NearestHullClassifier
from .estimators.per_class_classifier import PerClassClassifier as PerClassClassifier
from .estimators.svdd import SVDD as SVDD
from .exact.operations.ball import enclosing_ball as enclosing_ball
from .exact.operations.closest_pair import closest_pair as closest_pair
from .exact.operations.closest_pair import max_margin as max_margin
from .exact.operations.ellipsoid import enclosing_ellipsoid as enclosing_ellipsoid
from .exact.operations.extreme_points import find_extreme_points as find_extreme_points
from .exact.operations.halfspaces.reflective import (
    compute_reflective_distance as compute_reflective_distance,
)
from .exact.operations.pairwise_distances import (
    compute_pairwise_distances as compute_pairwise_distances,
)
from .exact.operations.prepared_hull import PreparedHull as PreparedHull
from .exact.operations.projection import contains as contains
from .exact.operations.projection import distance as distance
from .exact.operations.projection import project as project
from .exact.operations.projection import support as support
from .hulls import Affine as Affine
from .hulls import Bounded as Bounded
from .hulls import Convex as Convex
from .hulls import Flexible as Flexible
from .hulls import Hull as Hull
from .hulls import Reduced as Reduced
from .hulls.balls import KLBall as KLBall
from .hulls.balls import NormBall as NormBall
from .hulls.cone import Cone as Cone
from .hulls.dilated import Dilated as Dilated
from .hulls.halfspaces import Halfspaces as Halfspaces
from .hulls.hyperdisk import Hyperdisk as Hyperdisk
from .hulls.intersection import WeightIntersection as WeightIntersection
from .results import Ball as Ball
from .results import Certificate as Certificate
from .results import ClosestPair as ClosestPair
from .results import Ellipsoid as Ellipsoid
from .results import Margin as Margin
from .results import Polyhedron as Polyhedron
from .results import Projection as Projection
from .verify.coreset import CoresetReport as CoresetReport
from .verify.coreset import verify_coreset as verify_coreset
from .verify.distances import DistanceReport as DistanceReport
from .verify.distances import verify_distances as verify_distances
from .verify.hull import HullReport as HullReport
from .verify.hull import check_hull as check_hull
from .verify.karch import verify_karch as verify_karch
from .verify.karch_report import KArchReport as KArchReport
from .verify.margin import MarginReport as MarginReport
from .verify.margin import verify_margin as verify_margin
from .verify.projection import ProjectionReport as ProjectionReport
from .verify.projection import verify_projection as verify_projection
from .verify.report import Comparison as Comparison
from .verify.report import Report as Report
