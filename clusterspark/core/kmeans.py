"""k-means on more rows than fit in memory: search on a sample, then finish on all the rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clusterspark.core.breathing import Solution
from clusterspark.core.lloyd import Lloyd
from clusterspark.core.nearest import assign
from clusterspark.core.rows import Floats, Ints, Points
from clusterspark.core.sampling import Sample, chances
from clusterspark.core.search import POLISH_TOL, Search
from clusterspark.core.sums import ClusterSums
from clusterspark.core.survey import Survey, SurveyPlan

_SAMPLE_PER_CENTRE, _LEAST_SAMPLE = 1000, 100_000
_BORDER_PER_SAMPLE_ROW = 4
_COSTLY_PER_CENTRE, _LEAST_COSTLY = 40, 4000
# Centres from a sample are expected to move by up to this many of their standard errors.
_STANDARD_ERRORS = 10
# A cluster that rests on fewer sampled rows may be an outlier that was drawn by chance.
_LEAST_SUPPORT = 10
# Utilities overstate what a centre is worth, since its neighbours would move to fill the gap.
_UTILITY_DISCOUNT = 0.2
_STEPS_TO_CONVERGE = 1000


def sample_size(k: int) -> int:
    """Enough rows for a cost within a fraction of a per cent, before any exact pass."""
    return max(_LEAST_SAMPLE, _SAMPLE_PER_CENTRE * k)


class Clusters(NamedTuple):
    """Centres, and the exact figures of the rows nearest to each."""

    centres: Floats
    sizes: Ints
    weights: Floats
    means: Floats
    variances: Floats
    costs: Floats

    @staticmethod
    def of(centres: Floats, sums: ClusterSums, anchors: Floats) -> "Clusters":
        return Clusters(
            centres,
            sums.sizes.copy(),
            sums.weights.copy(),
            sums.means(anchors),
            sums.variances(),
            sums.costs(centres, anchors),
        )

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    def largest_first(self) -> "Clusters":
        """Renumbered by weight and then by position, without the clusters that have no rows."""
        order = np.lexsort((*self.centres.T[:8][::-1], -self.weights))
        order = order[self.sizes[order] > 0]
        return Clusters(*(field[order] for field in self))  # type: ignore[arg-type]

    def total_variances(self) -> Floats:
        shares = self.weights / self.weights.sum()
        return np.asarray(shares @ (self.variances + (self.means - shares @ self.means) ** 2))


@dataclass
class KMeansRun:
    """One fit. `scan` makes a pass over all the rows, and the driver has room for `room` rows.

    A warm start (`initial`) only descends and refills empty clusters, so that numbers carry over.
    """

    sample: Sample
    scan: Callable[[SurveyPlan], Survey]
    search: Search
    room: int
    max_passes: int
    tol: float
    initial: Floats | None = None
    passes: int = 0
    converged: bool = True

    def fit(self) -> Clusters:
        points = self.sample.estimate()
        if self.initial is None:
            centres = self.search.solve(points)
        else:
            centres = self._warm_centres(points, self.initial)
        if self.sample.complete:
            clusters = self._finish_in_memory(points, centres)
        else:
            clusters = self._finish_in_passes(points, centres)
        return clusters.largest_first() if self.initial is None else clusters

    def _warm_centres(self, points: Points, initial: Floats) -> Floats:
        """Descend on the sample only if that gains more than fitting its noise would."""
        if self.max_passes == 0 or self.sample.complete:
            return initial
        polished = self.search.polish(points, initial)
        noise = _STANDARD_ERRORS * len(initial) / points.size
        gains = Solution.of(points, polished).cost < (1 - noise) * Solution.of(points, initial).cost
        return polished if gains else initial

    def _finish_in_memory(self, points: Points, centres: Floats) -> Clusters:
        self.passes = 1
        for _ in range(len(centres) if self.max_passes else 0):
            descent = Lloyd(points, centres, self.search.spherical).run(0, _STEPS_TO_CONVERGE)
            centres = self.search.refill(points, descent.centres, descent.sums.weights == 0)
            if np.array_equal(centres, descent.centres):
                break
        everything = self.sample.points  # rows of weight 0 count towards the sizes
        sums = ClusterSums.of(everything, assign(everything.rows, centres).labels, centres)
        return Clusters.of(centres, sums, centres)

    def _finish_in_passes(self, points: Points, centres: Floats) -> Clusters:
        best: Clusters | None = None
        while True:
            on_sample = Solution.of(points, centres)
            survey = self.scan(self._plan(points, on_sample))
            self.passes += 1
            border = survey.border.points(centres.shape[1])
            descent = Lloyd(border, centres, self.search.spherical, survey.sums)
            steps = self.search.steps(border) if self.max_passes else 0
            # No row off the border can change sides while all centres stay within this reach.
            descent.run(POLISH_TOL, steps, reach=0.499 * survey.border.lowest_rejected)
            exact = Clusters.of(descent.centres, descent.sums, centres)
            if best is not None and exact.cost >= best.cost:
                return best
            best = exact
            if not self.max_passes:
                return best
            proposal = self._rearranged(points, on_sample, survey, exact)
            if proposal is None:
                # Beyond that reach the cost is an upper bound, which only a pass can make exact.
                if descent.run(POLISH_TOL, steps).cost >= (1 - self.tol) * exact.cost:
                    return best
                proposal = descent.centres
            if self.passes >= self.max_passes:
                self.converged = False
                return best
            centres = proposal
            del survey, border, descent  # make room for the next pass's rows

    def _plan(self, points: Points, on_sample: Solution) -> SurveyPlan:
        k, found = len(on_sample.centres), on_sample.found
        costly_room = min(self.room // 4, max(_LEAST_COSTLY, _COSTLY_PER_CENTRE * k))
        border_room = min(self.room - costly_room, _BORDER_PER_SAMPLE_ROW * points.size)

        support = np.maximum(np.bincount(found.labels, minlength=k), 1)
        spread = np.bincount(found.labels, found.first, k) / support
        wanted = 2 * _STANDARD_ERRORS * np.sqrt(spread / support).max()
        # Aim below the room: partitions differ, and the sample's margins are on the wide side.
        share = min(1.0, 0.7 * border_room / self.search.total_rows)
        affordable = np.quantile(found.margins, share, method="lower")

        rate = 0.5 * costly_room / on_sample.cost if on_sample.cost > 0 else np.inf
        seed = int(self.search.rng.integers(2**63))
        margin = float(min(wanted, affordable))
        return SurveyPlan(on_sample.centres, margin, border_room, rate, costly_room, seed)

    def _rearranged(
        self, points: Points, on_sample: Solution, survey: Survey, exact: Clusters
    ) -> Floats | None:
        """Other centres, if the pass shows that the sample misled the search."""
        empty = exact.weights == 0
        if empty.all():
            return None
        costly = survey.costly.points(exact.centres.shape[1])
        costly_costs = costly.weights * assign(costly.rows, on_sample.centres).first
        sample_costs = self.sample.points.weights * on_sample.found.first
        rate = survey.costly.cutoff

        def both_samples() -> Points:
            # A row can come from either draw, so its weight is divided by the sum of its chances.
            rows, weights = Points.join([self.sample.points, costly])
            costs = np.concatenate([sample_costs, costly_costs])
            return Points(rows, weights / (chances(weights, self.sample.rate) + chances(costs, rate)))

        if empty.any():
            refilled = self.search.refill(both_samples(), exact.centres, empty)
            if not np.array_equal(refilled, exact.centres):
                return refilled
        if self.initial is not None:
            return None

        unseen = costly_costs[costly_costs > sample_costs.max()]
        unseen_cost = (unseen / chances(unseen, rate)).sum()
        if len(exact.centres) < self.search.k:
            suspect = unseen_cost > 0
        else:
            support = np.bincount(on_sample.found.labels, minlength=len(exact.centres))
            cheapest = _UTILITY_DISCOUNT * on_sample.utilities(points).min()
            suspect = unseen_cost > cheapest or support.min() < _LEAST_SUPPORT
        if not suspect:
            return None
        evidence = both_samples()
        improved = self.search.improve(evidence, exact.centres)
        # Polish the present centres too, so that both sides fit the evidence's noise alike.
        present = Solution.of(evidence, self.search.polish(evidence, exact.centres))
        better = Solution.of(evidence, improved).cost < (1 - self.tol) * present.cost
        return improved if better or len(improved) > len(exact.centres) else None
