"""The files that a path stands for, and their format."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from shiftcert.data.categories import listing
from shiftcert.errors import InputError

FORMATS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
}


def suffix_of(path: Path) -> str:
    """The suffix that gives the format: ".csv" for "rows.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def format_of(file: Path) -> str:
    """Hive and Athena write Parquet without a suffix."""
    if suffix_of(file) not in FORMATS and file.is_file():
        with file.open("rb") as content:
            return "parquet" if content.read(5) == b"PAR1\x15" else "csv"
    return FORMATS.get(suffix_of(file), "csv")


def list_files(path: Path, role: str) -> list[Path]:
    """The file itself, the Parquet files under a folder, or all of those that fit a glob."""
    names = [str(path)] if os.path.lexists(path) else glob.glob(str(path), recursive=True)
    try:
        files = sorted({f for n in names for f in (_below(Path(n)) if os.path.isdir(n) else [Path(n)])})
        formats = set(map(format_of, files))
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if not files:
        problem = "is a folder without Parquet files. For other formats give a glob, such as folder/*.csv"
        raise InputError(f"The {role} file {str(path)!r} {problem if names else 'does not exist'}.")
    for file in files:
        if not file.is_file():
            problem = "is a pipe or a device. Save it to a file" if file.exists() else "does not exist"
            raise InputError(f"The {role} file {str(file)!r} {problem}.")
        if not file.stat().st_size:
            raise InputError(f"The {role} file {str(file)!r} is empty. Export it again.")
    if len(formats) > 1:
        raise InputError(
            f"{path} fits files of several formats: {listing([f.name for f in files])}. "
            "Save all the rows in one format, or narrow the pattern if the other files hold none of them."
        )
    return files


def partition_keys(file: Path, path: Path) -> dict[str, str | int | None]:
    """Folders such as country=FR hold a column if they lie below the given folder, or in a glob's pattern."""
    fixed = path.parts if path.exists() else list(takewhile(lambda p: not glob.has_magic(p), path.parts))
    keys: dict[str, str | int | None] = {}
    for name, _, value in (part.partition("=") for part in file.parts[len(fixed) : -1] if "=" in part):
        text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        keys[unquote(name)] = int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) else text
    return keys


def _below(folder: Path) -> Iterator[Path]:
    """Names that start with . or _ are their writer's own, unless they are partitions."""
    for entry in folder.iterdir():
        if entry.name[0] not in "._" or "=" in entry.name:
            yield from _below(entry) if entry.is_dir() else [entry] * (format_of(entry) == "parquet")
