"""A model in a result: the classes that it may hold, their earlier forms, and its description."""

import math
from typing import Any

import numpy as np

from dfuzzy.kernels.memberships import GraphModel
from dfuzzy.parameters import is_auto
from dfuzzy.pipeline import final_step, pretrained_features, steps, table_features
from dfuzzy.storage.tree import Migrate, class_name

_MOST_NAMED = 50

STORED_CLASSES = {
    "dfuzzy.CascadedELMClustering": "dfuzzy.cluster:CascadedELMClustering",
    "dfuzzy.DensityPeakSpectralClustering": "dfuzzy.cluster:DensityPeakSpectralClustering",
    "dfuzzy.FusedTSKClustering": "dfuzzy.cluster:FusedTSKClustering",
    "dfuzzy.FuzzyCMeans": "dfuzzy.cluster:FuzzyCMeans",
    "dfuzzy.FuzzyCMedoids": "dfuzzy.cluster:FuzzyCMedoids",
    "dfuzzy.FuzzyGraphClustering": "dfuzzy.cluster:FuzzyGraphClustering",
    "dfuzzy.GathGeva": "dfuzzy.cluster:GathGeva",
    "dfuzzy.GustafsonKessel": "dfuzzy.cluster:GustafsonKessel",
    "dfuzzy.KMeans": "dfuzzy.cluster:KMeans",
    "dfuzzy.KernelFuzzyCMeans": "dfuzzy.cluster:KernelFuzzyCMeans",
    "dfuzzy.NoiseFuzzyCMeans": "dfuzzy.cluster:NoiseFuzzyCMeans",
    "dfuzzy.PossibilisticFuzzyCMeans": "dfuzzy.cluster:PossibilisticFuzzyCMeans",
    "dfuzzy.SelfExpressiveELMClustering": "dfuzzy.cluster:SelfExpressiveELMClustering",
    "dfuzzy.SoftSubspaceClustering": "dfuzzy.cluster:SoftSubspaceClustering",
    "dfuzzy.PCA": "dfuzzy.embedding:PCA",
    "dfuzzy.CascadedELM": "dfuzzy.embedding:CascadedELM",
    "dfuzzy.ELMAutoencoder": "dfuzzy.embedding:ELMAutoencoder",
    "dfuzzy.FusedTSK": "dfuzzy.embedding:FusedTSK",
    "dfuzzy.LandmarkLLE": "dfuzzy.embedding:LandmarkLLE",
    "dfuzzy.LocalityPreservingProjection": "dfuzzy.embedding:LocalityPreservingProjection",
    "dfuzzy.SelfExpressiveELM": "dfuzzy.embedding:SelfExpressiveELM",
    "dfuzzy.UnsupervisedELM": "dfuzzy.embedding:UnsupervisedELM",
    "dfuzzy.ColumnScaler": "dfuzzy.features:ColumnScaler",
    "dfuzzy.ELMFeatures": "dfuzzy.features:ELMFeatures",
    "dfuzzy.GradientFeatures": "dfuzzy.features:GradientFeatures",
    "dfuzzy.MeanImputer": "dfuzzy.features:MeanImputer",
    "dfuzzy.PretrainedFeatures": "dfuzzy.features:PretrainedFeatures",
    "dfuzzy.RowScaler": "dfuzzy.features:RowScaler",
    "dfuzzy.TableFeatures": "dfuzzy.features:TableFeatures",
    "dfuzzy.Coder": "dfuzzy.blocks.coding:Coder",
    "dfuzzy.Edit": "dfuzzy.solvers.editing.edit:Edit",
    "dfuzzy.Encoding": "dfuzzy.solvers.tables.encoding:Encoding",
    "dfuzzy.Levels": "dfuzzy.solvers.tables.encoding:Levels",
    "dfuzzy.Numbers": "dfuzzy.solvers.tables.encoding:Numbers",
    "dfuzzy.LatentClasses": "dfuzzy.solvers.mixture.classes:LatentClasses",
    "dfuzzy.TSKFeatures": "dfuzzy.features:TSKFeatures",
    "dfuzzy.ClusteringPipeline": "dfuzzy.pipeline:ClusteringPipeline",
    "dfuzzy.CellIndex": "dfuzzy.kernels.search:CellIndex",
    "dfuzzy.GraphModel": "dfuzzy.kernels.memberships:GraphModel",
    "dfuzzy.Layer": "dfuzzy.solvers.tsk:Layer",
    "dfuzzy.Mixture": "dfuzzy.solvers.mixture.gaussians:Mixture",
    "dfuzzy.OutlierScale": "dfuzzy.kernels.outliers:OutlierScale",
    "dfuzzy.Projection": "dfuzzy.solvers.projection.units:Projection",
    "dfuzzy.Reduction": "dfuzzy.solvers.reduce.table:Reduction",
    "dfuzzy.Rules": "dfuzzy.solvers.tsk:Rules",
    "dfuzzy.SampleGraph": "dfuzzy.solvers.sample_graph:SampleGraph",
    "dfuzzy.Shares": "dfuzzy.kernels.memberships:TopMemberships",
    "dfuzzy.SketchedModel": "dfuzzy.solvers.sketch:SketchedModel",
    "dfuzzy.VotedModel": "dfuzzy.solvers.votes:VotedModel",
    "dfuzzy.Units": "dfuzzy.solvers.projection.units:Units",
    "sklearn.Pipeline": "sklearn.pipeline:Pipeline",
    "sklearn.MinMaxScaler": "sklearn.preprocessing:MinMaxScaler",
    "sklearn.StandardScaler": "sklearn.preprocessing:StandardScaler",
    "dask_ml.KMeans": "dask_ml.cluster:KMeans",
    "dask_ml.MinMaxScaler": "dask_ml.preprocessing:MinMaxScaler",
    "dask_ml.StandardScaler": "dask_ml.preprocessing:StandardScaler",
}
"""Each stored name, which is part of the format, and where its class lives now."""


def fit_times(model: Any) -> dict[str, float]:
    """The seconds that each stage of the fit took, over all steps."""
    times: dict[str, float] = {}
    for step in steps(model):
        for stage, seconds in getattr(step, "stage_times_", {}).items():
            times[stage] = times.get(stage, 0.0) + seconds
    return times


def describe(model: Any) -> dict[str, Any]:
    """The method and parameters of `model` as plain JSON, for people to read."""
    whole = model if len(steps(model)) > 1 else final_step(model)
    parameters = {name: _plain(value) for name, value in whole.get_params().items()}
    parameters.pop("steps", None)
    described = {"method": type(final_step(model)).__name__, "parameters": parameters}
    if any(names := getattr(final_step(model), "given_names_", ())):
        described["names"] = list(names)
    if hasattr(first := steps(model)[0], "column_means_"):
        described["column_means"] = first.column_means_.tolist()
    if (part := pretrained_features(model)) and part.revision_:
        settings = getattr(part, "settings_", {})
        described["pretrained"] = {"model": part.model_, "revision": part.revision_, **settings}
    if (features := getattr(first, "features_", first)) is not final_step(model) and features:
        described["features"] = type(features).__name__
    return described


def findings(model: Any) -> dict[str, Any]:
    """What a fit found out about its own answer, as plain JSON."""
    last, found = final_step(model), dict[str, Any]()
    if (stability := getattr(last, "stability_", None)) is not None:
        found["stability"] = list(map(float, stability))
    if is_auto(getattr(last, "n_clusters", None)) and not getattr(last, "edits_", ()):
        found["runners_up"] = list(map(int, getattr(last, "runners_up_", ())))
    if origins := getattr(last, "origins_", ()):
        found["origins"] = list(origins)
    if hasattr(last, "noise_memberships_"):
        found["noise_share"] = float(np.mean(last.noise_memberships_ > 0.5))
    if hasattr(last, "n_fit_samples_"):
        found["n_fit_samples"] = int(last.n_fit_samples_)
    if table := table_features(model):
        found["columns"] = {
            kind: {"count": len(names), "first": names[:_MOST_NAMED]}
            for kind, names in table.columns_by_kind().items()
        }
    return found


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value if value is None or isinstance(value, int | str) else class_name(type(value))


def _gather_graph_model(name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept the parts of a `GraphModel`, or else a mixture, on the estimator itself.

    It had no levels.
    """
    if name in ("dfuzzy.FuzzyGraphClustering", "dfuzzy.DensityPeakSpectralClustering"):
        fields["model_"] = fields.pop("mixture_", None) or GraphModel(
            fields.pop("index_"),
            fields.pop("scales_"),
            fields.pop("shares_"),
            fields["n_neighbors_"],
            fields["n_clusters_"],
            fields.get("image_shape_"),
        )
    if name == "dfuzzy.FuzzyGraphClustering":
        fields["levels_"] = [fields["n_clusters_"]]
    return fields


MIGRATIONS: dict[int, Migrate] = {2: _gather_graph_model}
"""For each format version, what brings the fields of the version before it up to date."""


def migrate(version: int, name: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Today's fields of an object that format `version` stored under `name`."""
    for later in sorted(MIGRATIONS):
        if later > version:
            fields = MIGRATIONS[later](name, fields)
    return fields
