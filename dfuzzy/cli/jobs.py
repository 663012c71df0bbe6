"""The steps of ``cluster`` and ``predict``: check all that can be checked, work, then store."""

import logging
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from logging.handlers import BufferingHandler
from typing import Any

from dfuzzy import progress
from dfuzzy._names import list_name
from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.lasting import saving_at_once
from dfuzzy.blocks.stages import using
from dfuzzy.cli.compute import Compute
from dfuzzy.cli.display import measure
from dfuzzy.cli.messages import with_options
from dfuzzy.description.frame import summarise_fit
from dfuzzy.errors import InputError
from dfuzzy.io.inputs import is_dataset, recorded
from dfuzzy.io.open import Reading
from dfuzzy.io.source import expand
from dfuzzy.parameters import check_cluster_count, is_auto
from dfuzzy.pipeline import (
    final_step,
    fit_pipeline,
    predict_into,
    pretrained_features,
    table_features,
)
from dfuzzy.results.alignment import Previous
from dfuzzy.results.arrays import Tally
from dfuzzy.results.output import Output, check_output
from dfuzzy.results.reading import fitted_schema
from dfuzzy.results.result import Result, write_result
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import check_writable
from dfuzzy.storage.workspace import DEFAULT_NAME, BoundedWorkspace, Workspace


@dataclass(frozen=True)
class Job:
    """The options that ``cluster`` and ``predict`` share. Each returns its summary."""

    reading: Reading
    output: str
    overwrite: bool
    compute: Compute

    def cluster(
        self,
        model: Any,
        features: str | None,
        network: str | None,
        scale: str,
        kinds: dict[str, str],
        workspace: str | None,
        align_to: str | None,
    ) -> dict[str, Any]:
        """Fit `model` to the inputs."""
        with observing() as observed:
            is_own = align_to is None or urls.absolute(align_to) == urls.absolute(self.output)
            self._check_places(*[] if is_own else [str(align_to)])
            with progress.stage("open"):
                samples, truth = self.reading.read()
            samples = replace(samples, provenance=self.reading.record(samples))
            kinds = _kinds_in(samples, kinds)
            if not is_auto(n_clusters := final_step(model).n_clusters):
                check_cluster_count(n_clusters, samples.shape)
            if samples.shape[3:] >= (3,) and not (
                features or network or hasattr(model, "features")
            ):
                progress.logger.warning(
                    "this method compares colour images pixel by pixel, which says little about "
                    "what they show; try --features pretrained"
                )
            _check_stores([workspace, align_to])
            previous = None if align_to is None else self._previous(align_to, samples)
            with (
                _job_workspace(workspace, self.output, self.reading.files()) as opened,
                self._running(opened.url if opened else None),
                saving_at_once(),
            ):
                model, chosen, missing = fit_pipeline(
                    model, samples, scale, kinds, features, network
                )
                if samples.raw and not (table_features(model) or pretrained_features(model)):
                    progress.logger.warning("only the columns of numbers were clustered")
                attributes: dict[str, Any] = {"scale": chosen}
                if previous:
                    attributes["alignment"] = previous.align(model)
                attributes |= summarise_fit(model, samples)
                tally = write_result(
                    self.output, model, overwrite=self.overwrite, attributes=attributes
                )
        scaling = {"scale": chosen, "scale_was_automatic": scale == "auto", "missing": missing}
        stages = _stages(workspace, opened)
        return self._summary(samples, tally, truth) | scaling | stages | observed

    def predict(self, source: str, workspace: str | None) -> dict[str, Any]:
        """Assign the inputs with the model that is stored at `source`.

        Of a prediction, only a network's features are worth keeping in a `workspace`.
        """
        with observing() as observed:
            self._check_places(source)
            with progress.stage("open"):
                result = Result.open(source)
                model = result.model()
            if not hasattr(model, "predict_proba"):
                raise InputError(f"{urls.shown(source)} holds a model that gives no memberships")
            with progress.stage("open"):
                samples, truth = self.reading.read(fitted_schema(model, result.attributes))
            attributes = self.reading.record(samples) | {
                "model_source": recorded(source),
                "model_inputs": result.sources[1:],
            }
            write = partial(
                write_result,
                self.output,
                model,
                overwrite=self.overwrite,
                ids=samples.ids,
                attributes=attributes,
            )
            network = pretrained_features(model)
            workspace = workspace if network else "none"
            _check_stores([workspace])
            with (
                _job_workspace(workspace, self.output, self.reading.files(), source) as opened,
                self._running(opened.url if opened else None),
                network.predicting(len(samples)) if network else nullcontext(),
            ):
                tally, missing = predict_into(write, model, samples)
        stages = _stages(workspace, opened)
        return self._summary(samples, tally, truth) | {"missing": missing} | stages | observed

    def _previous(self, url: str, samples: Samples) -> Previous | None:
        # The output may hold no result yet, so that one command serves for the first night too.
        if urls.absolute(url) == urls.absolute(self.output) and not Output(url).holds_result():
            progress.logger.warning("there is no result at %s to align to yet", urls.shown(url))
            return None
        with progress.stage("open"):
            return Previous.open(url, samples)

    def _running(self, workspace: str | None = None) -> AbstractContextManager[None]:
        inputs = self.reading.found_inputs()
        return self.compute.running(inputs, {"output": self.output, "workspace": workspace})

    def _check_places(self, *also_read: str) -> None:
        if not self.output.strip():
            raise InputError("the name of the output is empty")
        inputs = [*self.reading.files(), *also_read]
        _check_stores([*inputs, self.output])
        check_output(self.output, overwrite=self.overwrite, inputs=inputs)

    def _summary(self, samples: Samples, tally: Tally, truth: Array | None) -> dict[str, Any]:
        result, shape = Result.open(self.output), samples.shape[1:]
        return {
            "inputs": list(map(urls.shown, self.reading.inputs)),
            "n_samples": len(samples),
            "sample_shape": list(shape) if samples.raw is None else [len(samples.raw.kinds)],
            "dtype": "text"
            if samples.raw and samples.raw.kinds == ("prose",)
            else str(samples.data.dtype),
            "notes": list(map(with_options, samples.notes)),
            "skipped": list(samples.skipped),
            "output": result.name,
            "method": result.attributes["method"],
            **{
                k: result.attributes[k]
                for k in ("features", "pretrained")
                if k in result.attributes
            },
            **measure(result, tally, truth),
        }


def _stages(given: str | None, opened: Workspace | None) -> dict[str, Any]:
    return {
        "workspace": opened and urls.shown(given or opened.url),
        "reused_stages": list(dict.fromkeys(opened.reused)) if opened else [],
    }


@contextmanager
def observing() -> Iterator[dict[str, Any]]:
    """Give a dict that holds, once the block ends, its stage times and its warnings."""
    observed: dict[str, Any] = {}
    logged = BufferingHandler(capacity=sys.maxsize)
    logged.setLevel(logging.WARNING)
    progress.logger.addHandler(logged)
    try:
        with warnings.catch_warnings(record=True) as caught, progress.stage_times() as times:
            warnings.simplefilter("always", UserWarning)
            yield observed
    finally:
        progress.logger.removeHandler(logged)
    messages = [record.getMessage() for record in logged.buffer]
    messages += [str(warning.message) for warning in caught]
    observed.update(stage_times=times, warnings=list(dict.fromkeys(map(with_options, messages))))


def parse_reading(inputs: list[str], truth: list[str], typed: dict[str, Any]) -> Reading:
    """Make sense of the `typed` options, and of `truth` as folders, files or a column."""
    options: Any = typed | {"image_shape": _lengths("--image-shape", typed["image_shape"], 2)}
    if size := _lengths("--image-size", typed["image_size"], 1):
        options["image_size"] = size[0], size[-1]
    if typed["delimiter"] in ("tab", r"\t"):
        options["delimiter"] = "\t"
    if truth == ["folders"]:
        return Reading(inputs, options, by_folder=True)
    if len(truth) != 1 or _is_input(truth[0]):
        return Reading(inputs, options, truth)
    file, _, column = truth[0].rpartition(":")
    is_file = bool(file) and _is_input(file)
    if is_file and [file] != inputs:
        return Reading(inputs, options, [file], column)
    return Reading(inputs, options | {"label_column": column if is_file else truth[0]})


def _is_input(name: str) -> bool:
    """Whether `name` means data to open, and not a column."""
    if "://" in name:
        return ":" not in name.rpartition("/")[2]
    try:
        filesystem, path = urls.locate(expand(name)[0])
    except FileNotFoundError:
        return False
    return is_dataset(name) or bool(name and filesystem.exists(path))


def _lengths(option: str, text: str | None, fewest: int) -> tuple[int, ...] | None:
    if text is None:
        return None
    parts = re.split(r"\s*[x,\N{MULTIPLICATION SIGN}]\s*", text.strip().lower())
    if not all(map(str.isdecimal, parts)) or len(parts) not in (fewest, fewest + 1):
        raise InputError(f"{option} takes a height and a width, such as 28x28; got {text!r}")
    return tuple(map(int, parts))


def _kinds_in(samples: Samples, typed: dict[str, str]) -> dict[str, str]:
    """``--as`` speaks of the file's columns, as ``--drop`` does, and `samples` may lack some."""
    names, place = samples.raw.names if samples.raw else samples.feature_names, samples.placement
    if not (names and place):
        return typed
    origins = place.raw_columns if samples.raw else place.columns
    numbered = {str(at + 1): name for at, name in zip(origins, map(list_name, names), strict=False)}
    ids = () if place.id_column is None else (place.id_name, str(place.id_column + 1))
    kinds = {}
    for column, kind in typed.items():
        if column in names or column in numbered:
            kinds[column if column in names else numbered[column]] = kind
        elif column in ids:
            if kind != "identifier":
                raise InputError(
                    f"column {column!r} names the rows; to cluster it, list it with the others "
                    "in `columns`"
                )
        elif column.isdecimal():
            raise InputError(f"column {column} is not among those that are clustered")
        else:
            kinds[column] = kind
    return kinds


def _check_stores(names: Iterable[str | None]) -> None:
    """Refuse a URL that holds credentials, or whose bucket does not exist."""
    for url in (name for name in names if name and "://" in name):
        filesystem, path = urls.locate(url)
        if not getattr(filesystem, "is_object_store", False):
            continue
        bucket = path.partition("/")[0]
        try:
            filesystem.info(bucket)
        except FileNotFoundError:
            raise FileNotFoundError(
                f"the bucket {bucket} of {urls.shown(url)} does not exist"
            ) from None
        except PermissionError:
            pass  # credentials may be good for one prefix alone


@contextmanager
def _job_workspace(
    given: str | None, output: str, inputs: Sequence[str], *also_read: str
) -> Iterator[Workspace | None]:
    """Keep a job's stages where the user said, else in a bounded workspace beside its output."""
    place = _checked_place(given, output, [*inputs, *also_read])
    if place is None:
        yield None
    elif given is not None or not urls.absolute(place).endswith(f"/{DEFAULT_NAME}"):
        # A link from the default place names a workspace too.
        with using(named := Workspace(place)):
            yield named
    else:
        bounded = BoundedWorkspace(place, list(map(urls.absolute, inputs)))
        with using(bounded), bounded.running(_exists):
            yield bounded


def _checked_place(given: str | None, output: str, inputs: Sequence[str]) -> str | None:
    if given == "none":
        return None
    beside_output = f"{urls.absolute(output).rpartition('/')[0]}/{DEFAULT_NAME}"
    place = beside_output if given is None else given
    try:
        if not place.strip():
            raise InputError("the name of the workspace is empty")
        for other in (output, *inputs):
            if urls.contains(other, place):
                raise InputError(
                    f"the workspace {urls.shown(place)} must lie outside {urls.shown(other)}"
                )
        check_writable(place)
    except (InputError, OSError) as error:
        if given is not None:
            raise
        progress.logger.warning(
            "no stages are kept, since %s; name a place with --workspace", error
        )
        return None
    return place


def _exists(name: str) -> bool:
    try:
        filesystem, path = urls.locate(expand(name)[0])
        filesystem.info(path)
    except FileNotFoundError:
        return False
    except (InputError, OSError):
        pass  # out of reach, perhaps only for now
    return True
