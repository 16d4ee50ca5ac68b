"""Every constraint class and variable attribute of CVXPY, in hulls with a known answer.

Each hull is the segment from 0 to 0.75, as weights on the points 0 and 1.
"""

import inspect

import cvxpy as cp
import numpy as np
import pytest
from cvxpy import constraints

import hullopt as ho
from tests.exact.conic.hulls import FunctionHull
from tests.exact.oracles import assert_bounds_contain, assert_close, make_column

ONE = cp.Constant(np.ones(1))


def make_matrix(t):
    """Return a matrix that is positive semidefinite if and only if ``abs(t) <= 0.75``."""
    return 0.75 * np.eye(2) + t[0] * np.array([[0, 1], [1, 0]])


CONSTRAINTS = {
    "Inequality": lambda t: t <= 0.75,
    "Equality": lambda t: t + cp.Variable(nonneg=True) == 0.75,
    "Zero": lambda t: cp.Zero(t + cp.Variable(nonneg=True) - 0.75),
    "NonNeg": lambda t: cp.NonNeg(0.75 - t),
    "NonPos": lambda t: cp.NonPos(t - 0.75),
    "SOC": lambda t: cp.SOC(1.25, cp.hstack([t, 1])),
    "RSOC": lambda t: constraints.RSOC(0.75, 0.375, t),
    "PSD": lambda t: make_matrix(t) >> 0,
    "SvecPSD": lambda t: constraints.SvecPSD(cp.hstack([0.75, np.sqrt(2) * t, 0.75]), 2),
    "ExpCone": lambda t: cp.ExpCone(t, ONE, np.exp(0.75) * ONE),
    "PowCone3D": lambda t: cp.PowCone3D(0.75**4 * ONE, ONE, t, [0.25]),
    "PowCone3DApprox": lambda t: constraints.PowCone3DApprox(0.75**4 * ONE, ONE, t, [0.25]),
    "PowConeND": lambda t: cp.PowConeND(
        cp.Constant([0.75**4, 1, 1]), t[0], np.array([0.25, 0.25, 0.5])
    ),
    "RelEntrConeQuad": lambda t: cp.RelEntrConeQuad(ONE, np.exp(0.75) * ONE, -t, 5, 5),
    "OpRelEntrConeQuad": lambda t: cp.OpRelEntrConeQuad(
        cp.Constant(np.eye(2)), cp.Constant(np.exp(0.75) * np.eye(2)), -t[0] * np.eye(2), 3, 3
    ),
}
VARIABLES = {
    "nonneg": lambda t: [t + cp.Variable(nonneg=True) == 0.75],
    "pos": lambda t: [t + cp.Variable(pos=True) == 0.75],
    "nonpos": lambda t: [t - cp.Variable(nonpos=True) == 0.75],
    "neg": lambda t: [t - cp.Variable(neg=True) == 0.75],
    "bounds": lambda t: [t == cp.Variable(bounds=[-np.inf, 0.75])],
    "complex": lambda t: [cp.abs(z := cp.Variable(complex=True)) <= 1.25, z == t + 1j],
    "imag": lambda t: [cp.abs(z := cp.Variable(imag=True)) <= 0.75, cp.imag(z) == t],
    "symmetric": lambda t: [(M := cp.Variable((2, 2), symmetric=True))[0, 1] == t, M[1, 0] <= 0.75],
    "diag": lambda t: [(M := cp.Variable((2, 2), diag=True))[0, 0] == t, M[0, 0] <= M[0, 1] + 0.75],
    "sparsity": lambda t: [t <= cp.Variable((2, 2), sparsity=[(0,), (0,)])[1, 1] + 0.75],
    "PSD": lambda t: [cp.Variable((2, 2), PSD=True) == make_matrix(t)],
    "NSD": lambda t: [cp.Variable((2, 2), NSD=True) == -make_matrix(t)],
    "hermitian": lambda t: [
        (M := cp.Variable((2, 2), hermitian=True)) >> 0,
        cp.real(cp.trace(M)) == 1.5,
        cp.imag(M[0, 1]) == t,
    ],
}
NONCONVEX = {
    "FiniteSet": lambda t: [cp.FiniteSet(t, [0, 0.75])],
    "boolean": lambda t: [t == cp.Variable(boolean=True)],
    "integer": lambda t: [t == cp.Variable(2, integer=[(0,)])[0]],
}
OTHERS = {
    "parameter": lambda t: [cp.Parameter(value=2) * cp.Parameter(value=2) * t <= 3],
    "infinite bound": lambda t: [t <= 0.75, t <= np.inf],
    "distant bound": lambda t: [t <= 0.75, t <= 1e30],
    "constant constraint": lambda t: [t <= 0.75, cp.Constant(0) <= 1],
    "three axes": lambda t: [(a := cp.Variable((2, 2, 2))) >= t[0], cp.sum(a) <= 6],
}


def make_hull(make_constraints):
    return FunctionHull(lambda weights, points: [weights >= 0, *make_constraints(weights[1:])])


def test_cases_cover_installed_cvxpy():
    classes = {name for name, value in vars(constraints).items() if inspect.isclass(value)}
    assert classes - {"Constraint", "Cone"} <= CONSTRAINTS.keys() | NONCONVEX.keys()
    assert cp.Variable().attributes.keys() <= VARIABLES.keys() | NONCONVEX.keys()


@pytest.mark.filterwarnings(
    "ignore:(?s).*NonPos", "ignore:Reading from a sparse", "ignore:.*SCIPY backend"
)
@pytest.mark.parametrize(
    "make_constraints",
    [
        *(pytest.param(lambda t, f=f: [f(t)], id=name) for name, f in CONSTRAINTS.items()),
        *(pytest.param(f, id=f"{name}=True") for name, f in VARIABLES.items()),
        *(pytest.param(f, id=name) for name, f in OTHERS.items()),
    ],
)
def test_convex_constraint_gives_known_segment(make_constraints):
    segment = ho.PreparedHull(make_column(0, 1), make_hull(make_constraints), solver="CLARABEL")
    assert_bounds_contain(
        segment.project(make_column(-1, 0.5, 2)).certificate, np.array([1, 0, 1.25])
    )
    assert_close(segment.support(make_column(1, -1)), [0.75, 0], 1e-6)


@pytest.mark.parametrize("name", ["SOC", "PSD", "ExpCone", "PowCone3D", "PowConeND"])
def test_other_solvers_receive_each_cone(name):
    hull = make_hull(lambda t: [CONSTRAINTS[name](t)])
    certificate = ho.project([2], make_column(0, 1), hull, solver="SCS").certificate
    assert certificate.method == "SCS"
    assert_bounds_contain(certificate, 1.25)


@pytest.mark.parametrize("function", [ho.distance, ho.support])
@pytest.mark.parametrize("name", NONCONVEX)
def test_nonconvex_constraint_is_rejected(function, name):
    with pytest.raises(ho.InputError, match="not convex"):
        function([1], make_column(0, 1), make_hull(NONCONVEX[name]))
