"""The unsupervised extreme learning machine, US-ELM."""

from dataclasses import KW_ONLY

import numpy as np

from dfuzzy._types import RandomState
from dfuzzy.embedding.graph_projection import GraphProjection
from dfuzzy.parameters import check_integer, check_number, with_parameters
from dfuzzy.solvers.projection.eigenproblems import unsupervised_projection
from dfuzzy.solvers.projection.scatter import BroadcastGraph
from dfuzzy.solvers.projection.units import Projection, draw_units


@with_parameters
class UnsupervisedELM(GraphProjection):
    """Embed rows by small combinations of random hidden units that keep neighbours close.

    The output columns are orthonormal over the rows of the graph. Images are flattened.
    Above 80 rows for each unit, and 40,000, a sample of the edges makes that approximate.

    Parameters
    ----------
    n_components : int, default=2
        The number of output columns, or as many as the rank of the activations allows.
    n_hidden : int, default=1000
        The number of random sigmoid units.
    n_neighbors : int, default=5
        The neighbours of each row, or all other rows if there are fewer.
    smoothness : float, default=10.0
        The cost of differences between neighbours, against that of large output weights.
    max_features : int or "auto", default="auto"
        Wider rows are first reduced to this many principal components. "auto" loses nothing of up
        to 1,000 rows, and is 50 for more.
    max_fit_samples : int, default=1_000_000
        The most rows that the graph holds, drawn uniformly. Repeated rows count once.
    random_state : int, RandomState, Generator or None, default=None
        The seed of the sample, the search cells and the units.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> UnsupervisedELM(3, random_state=0).fit_transform(load_wine().data).shape
    (178, 3)
    """

    n_components: int = 2
    _: KW_ONLY
    n_hidden: int = 1000
    n_neighbors: int = 5
    smoothness: float = 10.0
    max_features: int | str = "auto"
    max_fit_samples: int = 1_000_000
    random_state: RandomState = None

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_hidden", self.n_hidden)
        check_number("smoothness", self.smoothness, at_least=0)

    def _learn(self, graph: BroadcastGraph, rng: np.random.Generator) -> list[Projection]:
        units = draw_units((graph.shape[1], self.n_hidden), "uniform", "sigmoid", 1.0, rng)
        return [unsupervised_projection(graph, units, self.n_components, self.smoothness)]
