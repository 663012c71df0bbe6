"""The commands and their options. Nothing slow is imported until one of them runs."""

import json
from collections.abc import Callable, Iterator
from datetime import timedelta
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import typer
from typer import Argument, Option

from dfuzzy._version import __version__
from dfuzzy.cli.compute import DEFAULT_WAIT_SECONDS, Compute
from dfuzzy.cli.messages import one_line
from dfuzzy.cli.methods import (
    COUNTING_METHODS,
    FEATURES,
    METHODS,
    build_model,
    parse_features,
    parse_kinds,
    parse_value,
)
from dfuzzy.cli.startup import loading
from dfuzzy.errors import InputError
from dfuzzy.io.options import Options

if TYPE_CHECKING:
    from dfuzzy.cli.jobs import Job
    from dfuzzy.storage.workspace import StageInfo, Workspace

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
stages_app = typer.Typer(help="List or remove the stages in a workspace.", rich_markup_mode=None)
app.add_typer(stages_app, name="stages")

_DEFAULT_WORKSPACE = "dfuzzy-stages"
_CLUSTERS_HELP = (
    f"How many clusters. auto finds the count with {COUNTING_METHODS}; other methods need N."
)
_FEATURES_HELP = (
    f"What the method compares: {', '.join(FEATURES)}. "
    "The default is auto, but images stay pixels for methods other than graph."
)
_KINDS_HELP = (
    "Take a column as a measurement, amount, count, vector, category, date, text or identifier. "
    "Repeatable."
)
_METHOD_HELP = "; ".join(f"{name}: {method.summary}" for name, method in METHODS.items()) + "."

Source = Annotated[str, Argument(metavar="RESULT", help="A result that dfuzzy wrote.")]
Place = Annotated[str, Argument(metavar="WORKSPACE", help="Its path or URL.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
NewResult = Annotated[
    str, Option("--output", "-o", metavar="OUT.zarr", help="The path or URL of the new result.")
]
Workers = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Start N local worker processes. The default is threads."),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="The Dask cluster to join, else DASK_SCHEDULER_ADDRESS."),
]
Stages = Annotated[
    str | None,
    Option(
        metavar="URL",
        help="Where finished stages are kept, to resume from and reuse; or none. "
        f"The default is {_DEFAULT_WORKSPACE} beside the output.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print the summary as JSON.")]
Work = Callable[["Job"], dict[str, Any]]
"""What a command does with its job. It returns the summary."""


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dfuzzy {__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def dfuzzy(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Fuzzy, nonlinear clustering of large data.

    Try: dfuzzy cluster dataset:digits -o digits.zarr
    """


def _run_job(
    plan: Callable[..., Work],
    /,
    inputs: Annotated[
        list[str],
        Argument(metavar="INPUT", help="Files, folders, patterns or URLs; or dataset:NAME."),
    ],
    output: NewResult,
    workers: Workers = None,
    memory_limit: Annotated[
        str | None, Option(metavar="SIZE", help="The memory of each of --workers, such as 2GB.")
    ] = None,
    scheduler: Scheduler = None,
    wait: Annotated[
        float,
        Option(metavar="SECONDS", help="How long to wait for the scheduler, and for a worker."),
    ] = DEFAULT_WAIT_SECONDS,
    device: Annotated[
        str,
        Option(
            metavar="NAME",
            help="Where a pretrained network runs: cpu, cuda or such as cuda:1. "
            "auto is a worker's GPU if it has one.",
        ),
    ] = "auto",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    truth: Annotated[
        list[str] | None,
        Option(
            metavar="LABELS",
            help="Known classes, only to score the result: a column of the input, folders, FILE or "
            "FILE:COLUMN. Repeat to join files.",
        ),
    ] = None,
    **others: Any,
) -> None:
    """Do the work of `plan`. The `others` are its own options, and those for reading."""
    compute = Compute(workers, memory_limit, scheduler, wait)
    compute.warm_up()
    with loading(cuts_graph=others.get("method") == "graph"):
        work = plan(**{name: others.pop(name) for name in signature(plan).parameters})

        from dfuzzy.cli.display import showing_progress, summary_lines
        from dfuzzy.cli.jobs import Job, parse_reading
        from dfuzzy.features.device import preferring

    job = Job(parse_reading(inputs, truth or [], others), output, overwrite, compute)
    with preferring(device), showing_progress():
        summary = work(job)
    print(json.dumps(summary) if as_json else "\n".join(map(one_line, summary_lines(summary))))


def _reading_parameters() -> Iterator[Parameter]:
    """A parameter for Typer for each of the `Options` that the command offers."""
    for name, annotation in Options.__annotations__.items():
        if hasattr(annotation, "__metadata__"):
            kind, (text, metavar) = get_args(annotation)
            flag = name.replace("_", "-")
            # A switch that may be left open has to be able to say no.
            spelling = f"--{flag}/--no-{flag}" if kind == bool | None else f"--{flag}"
            typed = {None: bool, "LIST": list[str]}.get(metavar, str)
            option = Option(None, spelling, metavar=metavar, help=text)
            yield Parameter(name, Parameter.KEYWORD_ONLY, default=option, annotation=typed)


def _job_command(plan: Callable[..., Work]) -> None:
    """Add a command that has the options of `plan`, those of `_run_job`, and those for reading."""
    _, *shared, _ = signature(_run_job).parameters.values()
    every = [*signature(plan).parameters.values(), *shared, *_reading_parameters()]
    every.sort(key=lambda parameter: parameter.default is not parameter.empty)

    @app.command(plan.__name__, help=plan.__doc__)
    def command(**given: Any) -> None:
        _run_job(plan, **given)

    vars(command)["__signature__"] = Signature(every)


@_job_command
def cluster(
    clusters: Annotated[
        str, Option("--clusters", "-k", metavar="N|auto", help=_CLUSTERS_HELP)
    ] = "auto",
    method: Annotated[str, Option(metavar="NAME", help=_METHOD_HELP)] = "graph",
    features: Annotated[str | None, Option(metavar="NAME", help=_FEATURES_HELP)] = None,
    network: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="Another network for images or texts: a Hub name or a folder."
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="PARAM=VALUE", help="A parameter of the method. Repeatable."),
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed, the same answer.")] = 0,
    scale: Annotated[
        Literal["auto", "none", "standard", "minmax", "rows"],
        Option(help="auto scales each column of a table by its kind. The others treat all alike."),
    ] = "auto",
    kinds: Annotated[
        list[str] | None,
        Option("--as", metavar="COLUMN=KIND", help=_KINDS_HELP),
    ] = None,
    align_to: Annotated[
        str | None,
        Option(metavar="PREVIOUS.zarr", help="Keep the cluster numbers of an earlier result."),
    ] = None,
    workspace: Stages = None,
) -> Work:
    """Cluster samples, and store the labels, memberships and model."""
    model = build_model(method, parse_value(clusters), seed, settings or [], features)
    given, features = parse_kinds(kinds or []), parse_features(features, settings or [])
    return lambda job: job.cluster(model, features, network, scale, given, workspace, align_to)


@_job_command
def predict(source: Source, workspace: Stages = None) -> Work:
    """Assign new samples to the clusters of a result."""
    return lambda job: job.predict(source, workspace)


@app.command()
def suggest(
    source: Source,
    table: Annotated[str, Argument(metavar="TABLE", help="The .csv or .parquet file to write.")],
    count: Annotated[int, Option("-n", min=1, metavar="N", help="How many samples.")] = 100,
    overwrite: Overwrite = False,
) -> None:
    """List the samples most worth labelling, in a table for you to fill in and give to refine."""
    with loading(cuts_graph=False):
        from dfuzzy.cli import corrections
        from dfuzzy.storage.urls import shown

    count = corrections.suggest(source, table, count, overwrite)
    print(one_line(f"Wrote {count:,} samples to {shown(table)}; fill in its column label"))
    print("To see such samples and label them by sight, open Suggested in dfuzzy report")


@app.command()
def refine(
    source: Source,
    output: NewResult,
    edits: Annotated[
        str | None,
        Argument(metavar="EDITS", help="The file from the report, or the table from suggest."),
    ] = None,
    split: Annotated[
        list[str] | None, Option(metavar="N", help="Halve this cluster. Repeatable.")
    ] = None,
    merge: Annotated[
        list[str] | None, Option(metavar="N,M", help="Join these clusters. Repeatable.")
    ] = None,
    name: Annotated[
        list[str] | None, Option(metavar="N=NAME", help="Name a cluster. Repeatable.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Split, merge and name the clusters of a result, or have them follow labelled samples."""
    with loading(cuts_graph=False):
        from dfuzzy.cli import corrections
        from dfuzzy.cli.display import showing_progress, summary_lines

    typed = corrections.parse_edits(split or [], merge or [], name or [])
    compute = Compute(workers, None, scheduler)
    with showing_progress():
        summary = corrections.refine(source, edits, typed, output, overwrite, compute)
    print(json.dumps(summary) if as_json else "\n".join(map(one_line, summary_lines(summary))))


@app.command()
def export(
    source: Source,
    table: Annotated[
        str | None,
        Argument(
            metavar="TABLE",
            help="The .csv or .parquet file to write, or a copy of the input .h5ad.",
        ),
    ] = None,
    folders: Annotated[
        str | None,
        Option(metavar="DIR", help="Instead, link the image files into a folder for each cluster."),
    ] = None,
    copy: Annotated[bool, Option("--copy", help="With --folders, copy the files.")] = False,
    all_memberships: Annotated[
        bool, Option("--all-memberships", help="Add a column for each cluster.")
    ] = False,
    duplicates: Annotated[
        bool, Option("--duplicates", help="Add a column that numbers each group of copies.")
    ] = False,
    features: Annotated[
        bool, Option("--features", help="Add the columns in which the samples were clustered.")
    ] = False,
    places: Annotated[bool, Option("--map", help="Add each sample's place on the map.")] = False,
    min_membership: Annotated[
        float, Option(metavar="X", help="Leave out samples whose membership is below X.")
    ] = 0.0,
    overwrite: Overwrite = False,
) -> None:
    """Write each sample's cluster, membership, runner-up, outlier score and levels as a table."""
    with loading(cuts_graph=False):
        from dfuzzy.cli.columns import more_columns
        from dfuzzy.results.export import export_folders, export_table
        from dfuzzy.storage.urls import shown

    if folders is not None:
        if table is not None or all_memberships or overwrite or duplicates or features or places:
            raise InputError("--folders takes no TABLE, further columns or --overwrite")
        count = export_folders(source, folders, copy=copy, min_membership=min_membership)
        print(one_line(f"Sorted {count:,} files into {shown(folders)}"))
        return
    if table is None or copy:
        raise InputError("give either a TABLE to write, or --folders DIR and perhaps --copy")
    extra = None
    if duplicates or features or places:
        extra = more_columns(source, duplicates, features, places)
    count = export_table(
        source,
        table,
        all_memberships=all_memberships,
        min_membership=min_membership,
        overwrite=overwrite,
        extra=extra,
    )
    print(one_line(f"Wrote {count:,} rows to {shown(table)}"))


@app.command()
def report(
    source: Source,
    output: Annotated[
        str, Option("--output", "-o", metavar="PAGE.html", help="The page to write.")
    ],
    max_samples: Annotated[
        int, Option(min=1, metavar="N", help="The most samples to show, within 20 MB.")
    ] = 20_000,
    overwrite: Overwrite = False,
) -> None:
    """Write one web page in which to look at the clusters and correct them, with no network."""
    with loading(cuts_graph=False):
        from dfuzzy.report import write_report
        from dfuzzy.storage.urls import absolute, shown

    if fault := write_report(source, output, overwrite=overwrite, max_samples=max_samples):
        print(one_line(f"The samples are not pictured: {fault}"))
    print(one_line(f"Wrote the report to {shown(absolute(output))}"))


@stages_app.command("list")
def list_stages(workspace: Place = _DEFAULT_WORKSPACE) -> None:
    """Show each stage's time, size and name."""
    stages = _open(workspace).stages()
    for stage in stages:
        state = "" if stage.complete else "  (unfinished)"
        print(f"{stage.written:%Y-%m-%d %H:%M} UTC {stage.size / 1e6:9.1f} MB  {stage.name}{state}")
    print(_total(stages))


@stages_app.command()
def prune(
    workspace: Place = _DEFAULT_WORKSPACE,
    older_than: Annotated[
        float, Option(min=0, max=36_500, metavar="DAYS", help="Keep the stages used since then.")
    ] = 0,
) -> None:
    """Remove stages. Results do not depend on them, and nothing else is touched."""
    print(f"Removed {_total(_open(workspace).prune(timedelta(days=older_than)))}")


def _open(url: str) -> "Workspace":
    from dfuzzy.storage import urls
    from dfuzzy.storage.workspace import Workspace

    opened = Workspace(url)
    if not opened.folder.exists():
        raise FileNotFoundError(f"there is no workspace at {urls.shown(url)}")
    return opened


def _total(stages: list["StageInfo"]) -> str:
    count = f"{len(stages):,} stage{'' if len(stages) == 1 else 's'}"
    return f"{count}, {sum(stage.size for stage in stages) / 1e6:,.1f} MB"
