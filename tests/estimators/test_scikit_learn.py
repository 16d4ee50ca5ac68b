from sklearn.utils.estimator_checks import parametrize_with_checks

import hullopt as ho


@parametrize_with_checks(
    [
        ho.KArchClassifier(),
        ho.KArchSearch(),
        ho.KArchEnsemble(),
        ho.MaxMarginClassifier(),
        ho.MaxMarginClassifier(kernel="rbf"),
        ho.NearestHullClassifier(),
        ho.NearestHullClassifier(n_neighbors=3),
        ho.NearestHullClassifier(kernel="rbf"),
        ho.HullNoveltyDetector(),
        ho.SVDD(),
        ho.SVDD(kernel="rbf"),
        ho.EllipsoidDetector(),
        ho.HullNoveltyDetector(novelty=False),
        ho.SVDD(novelty=False),
        ho.SVDD(novelty=False, kernel="rbf"),
        ho.EllipsoidDetector(novelty=False),
        ho.PerClassClassifier(),
    ]
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)
