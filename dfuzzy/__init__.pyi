from . import datasets, embedding, features, io, metrics, neighbors, notebook, plot, report
from ._version import __version__
from .blocks import Samples
from .blocks.stages import workspace
from .cluster import (
    CascadedELMClustering,
    DensityPeakSpectralClustering,
    FusedTSKClustering,
    FuzzyCMeans,
    FuzzyCMedoids,
    FuzzyGraphClustering,
    GathGeva,
    GustafsonKessel,
    KernelFuzzyCMeans,
    KMeans,
    NoiseFuzzyCMeans,
    PossibilisticFuzzyCMeans,
    SelfExpressiveELMClustering,
    SoftSubspaceClustering,
)
from .description import describe
from .errors import InputError
from .io import open_samples
from .results.alignment import align
from .results.result import load, save

# The manual shows only the names in this list.
__all__ = [
    "CascadedELMClustering",
    "DensityPeakSpectralClustering",
    "FusedTSKClustering",
    "FuzzyCMeans",
    "FuzzyCMedoids",
    "FuzzyGraphClustering",
    "GathGeva",
    "GustafsonKessel",
    "InputError",
    "KMeans",
    "KernelFuzzyCMeans",
    "NoiseFuzzyCMeans",
    "PossibilisticFuzzyCMeans",
    "Samples",
    "SelfExpressiveELMClustering",
    "SoftSubspaceClustering",
    "__version__",
    "align",
    "datasets",
    "describe",
    "embedding",
    "features",
    "io",
    "load",
    "metrics",
    "neighbors",
    "notebook",
    "open_samples",
    "plot",
    "report",
    "save",
    "workspace",
]
