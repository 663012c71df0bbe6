"""Errors and users' text on their way out: the exit status, and one line in the command's words."""

import re
import sys

from dfuzzy.io.options import Options

BAD_INPUT = 2
TRY_AGAIN = 75  # EX_TEMPFAIL of sysexits.h

# The first match decides. They go by name, since a library that is not loaded has raised nothing.
_STATUSES = {
    "dfuzzy.errors.InputError": BAD_INPUT,
    "builtins.FileExistsError": BAD_INPUT,
    "builtins.FileNotFoundError": BAD_INPUT,
    "builtins.IsADirectoryError": BAD_INPUT,
    "builtins.NotADirectoryError": BAD_INPUT,
    "builtins.PermissionError": BAD_INPUT,
    "botocore.exceptions.NoCredentialsError": BAD_INPUT,
    "botocore.exceptions.ParamValidationError": BAD_INPUT,
    "botocore.exceptions.PartialCredentialsError": BAD_INPUT,
    "botocore.exceptions.ConnectionError": TRY_AGAIN,
    "botocore.exceptions.HTTPClientError": TRY_AGAIN,
    "builtins.MemoryError": TRY_AGAIN,
    "builtins.OSError": TRY_AGAIN,
    "concurrent.futures.CancelledError": TRY_AGAIN,
    "distributed.KilledWorker": TRY_AGAIN,
}

_PARAMETER = re.compile(r"`([a-z_]+)(?:=([^`]+))?`")
_OPTIONS = {
    name: f"--{name.replace('_', '-')}"
    for name in (
        *Options.__annotations__,
        "overwrite",
        "scale",
        "min_membership",
        "device",
        "network",
    )
} | {"label_column": "--truth", "features": "--features", "kinds": "--as"}


def status_of(error: Exception) -> int | None:
    """The exit status that this error calls for, or None if it is a bug."""
    for name, status in _STATUSES.items():
        module, _, kind = name.rpartition(".")
        if module in sys.modules and isinstance(error, getattr(sys.modules[module], kind)):
            return status
    return None


def with_options(message: str) -> str:
    """`message` with the command's options in place of the parameters that it has in backticks.

    >>> with_options('give `header=False`, `decimal=","`, `id_column` or `features="none"`')
    'give --no-header, --decimal ,, --id-column or --features none'
    """

    def respelled(match: re.Match[str]) -> str:
        name, value = match[1], (match[2] or "").strip('"')
        if name not in _OPTIONS:
            return f"--set {name}={value}" if value else match[0]
        if value == "False":
            return _OPTIONS[name].replace("--", "--no-")
        return _OPTIONS[name] if value in ("", "True") else f"{_OPTIONS[name]} {value}"

    return _PARAMETER.sub(respelled, message)


def one_line(text: str) -> str:
    r"""`text` with nothing that would break the line or drive the terminal.

    >>> print(one_line("two\nlines \x1b[31m"))
    two lines \x1b[31m
    """
    joined = " ".join(text.splitlines())
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in joined)
