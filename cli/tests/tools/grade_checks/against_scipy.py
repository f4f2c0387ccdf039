"""Grades seeded experiments with the binary named first, and computes the same with SciPy."""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose
from scipy import interpolate, optimize, stats

RANDOM = np.random.default_rng(5)


def grade(*arms, costs=None):
    """Each arm is an array of tasks by runs."""
    rows = ["arm,task,score,cost"]
    for arm, scores in enumerate(arms):
        for (task, _), score in np.ndenumerate(scores):
            cost = "" if costs is None else costs[arm][task]
            rows.append(f"a{arm},{task},{float(score)},{cost}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "runs.csv")
        path.write_text("\n".join(rows))
        command = [sys.argv[1], "grade", path, "--format", "json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def upper_limit(values, highest):
    """A mean with uniform random weights has a B-spline for its density."""
    knots = np.sort(np.append(values, highest))
    area = interpolate.BSpline.basis_element(knots).antiderivative()
    low, high = knots[0], knots[-1] - 1e-12
    return optimize.brentq(lambda t: area(t) / area(high) - 0.975, low, high, xtol=1e-13)


def assert_p(found, samples, kind):
    """Exact against exact where SciPy can enumerate, or else within the draws' error."""
    statistic = (lambda a, b, axis: b.mean(axis) - a.mean(axis)) if kind != "samples" else np.mean
    test = stats.permutation_test(
        samples, statistic, permutation_type=kind, n_resamples=20_000, rng=1, vectorized=True
    )
    is_exact = len(test.null_distribution) < 20_000
    assert not (is_exact and "draws" in found)
    error = 1e-12 if is_exact else 4 * math.sqrt(3 * test.pvalue / 20_000) + 2e-4
    assert_allclose(found["p"], test.pvalue, atol=error)


def check_paired():
    for tasks, runs in [(2, 1), (5, 3), (13, 1), (14, 4), (28, 1), (45, 3), (90, 1)]:
        if runs == 1:
            first, second = RANDOM.beta(0.6, 2, (tasks, 1)), RANDOM.beta(0.8, 2, (tasks, 1))
        else:
            ease = RANDOM.random((tasks, 1))
            first, second = (RANDOM.random((tasks, runs)) < ease**power for power in (1, 0.7))
        report = grade(first, second)
        arm, found = report["arms"][0], report["comparisons"][0]
        a, b = first.mean(1), second.mean(1)
        assert_allclose([arm["mean"], arm["se"]], [a.mean(), stats.sem(a)])
        assert_allclose(arm["ciT"], stats.ttest_1samp(a, 0).confidence_interval(), atol=1e-9)
        assert_allclose(found["ciT"], stats.ttest_rel(b, a).confidence_interval(), atol=1e-9)
        assert_p(found, [np.round(b - a, 14)], "samples")
        if runs == 1:
            limits = [-upper_limit(a - b, 1), upper_limit(b - a, 1)]
            assert_allclose(found["ci"], limits, atol=1e-8 if tasks < 64 else 1e-4)
        else:
            for k in range(1, runs + 1):
                drawn = stats.hypergeom(runs, first.sum(1), k)
                assert_allclose(arm["passHatK"][k - 1], drawn.pmf(k).mean())
                assert_allclose(arm["passAtK"][k - 1], drawn.sf(0).mean())


def check_pass_or_fail():
    for tasks in (8, 60, 3000):
        arms = [RANDOM.random((tasks, 1)) < rate for rate in (0.5, 0.52, 0.6, 0.9)]
        report = grade(*arms)
        for scores, arm in zip(arms, report["arms"], strict=True):
            exact = stats.binomtest(int(scores.sum()), tasks).proportion_ci()
            assert_allclose(arm["ci"], exact, atol=1e-6)
        changes = [(int((b > arms[0]).sum()), int((b != arms[0]).sum())) for b in arms[1:]]
        mcnemar = np.array([stats.binomtest(*change).pvalue for change in changes])
        holm = [min(1, max(q * (mcnemar >= q).sum() for q in mcnemar if q <= p)) for p in mcnemar]
        assert_allclose([found["p"] for found in report["comparisons"]], mcnemar, rtol=1e-8)
        assert_allclose([found["pAdjusted"] for found in report["comparisons"]], holm, rtol=1e-8)


def check_one_task():
    for sizes in [(2, 2), (3, 9), (8, 7), (30, 45)]:
        a, b = RANDOM.beta(2, 3, sizes[0]), RANDOM.beta(3, 3, sizes[1])
        found = grade(a[None], b[None])["comparisons"][0]
        assert_p(found, [a, b], "independent")
        welch = stats.ttest_ind(b, a, equal_var=False).confidence_interval()
        assert_allclose(found["ciT"], welch, atol=1e-9)
        weights = [
            stats.dirichlet(np.ones(size + 1)).rvs(200_000, 1 + n) for n, size in enumerate(sizes)
        ]
        for end, level in enumerate((0.025, 0.975)):
            melded = weights[1] @ np.append(b, end) - weights[0] @ np.append(a, 1 - end)
            assert_allclose((melded <= found["ci"][end]).mean(), level, atol=0.0015)
    for passes, runs in [((1, 6), (7, 8)), ((300, 410), (900, 1100))]:
        arms = [np.arange(n)[None] < k for k, n in zip(passes, runs, strict=True)]
        found = grade(*arms)["comparisons"][0]
        fisher = 2 * stats.fisher_exact([passes, np.subtract(runs, passes)], "less").pvalue
        assert_allclose(found["p"], fisher, rtol=1e-8)
        assert_allclose(found["pInterval"], fisher, rtol=0.01)


def check_cost_ratio():
    a = RANDOM.lognormal(0, 0.5, 600)
    b = a * RANDOM.lognormal(0.2, 0.5, 600)
    found = grade(np.ones((600, 1)), np.ones((600, 1)), costs=[a, b])["comparisons"][0]
    drawn = stats.bootstrap(
        [a, b], lambda a, b, axis: b.sum(axis) / a.sum(axis), paired=True, rng=1
    )
    assert_allclose(found["costRatio"], b.sum() / a.sum())
    assert_allclose(found["costRatioCi"], drawn.confidence_interval, rtol=0.01)


if __name__ == "__main__":
    check_paired()
    check_pass_or_fail()
    check_one_task()
    check_cost_ratio()
    print("All figures agree with SciPy.")
