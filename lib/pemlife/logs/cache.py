"""Each file's reduced rows, kept in a folder so that a later run reads only what is new.

An entry is a Parquet file, and a JSON file with its parts and a seal. The seal is a hash of both, of the
log file's size and times, of the options and of the versions. So a changed file, a damaged entry, or one
that is half written, by an interrupted run or by another process just now, is simply made again.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from itertools import accumulate, pairwise
from pathlib import Path

import polars as pl

from pemlife.core import InputError
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import CACHED, File, blaming
from pemlife.logs.rows import Content, Part

FORMAT_VERSION = 1


def cached(folder: Path | None, file: File, settings: Settings, read: Callable[[], Content]) -> Content:
    """What `read` gives for a file, from the folder if it is there."""
    if folder is None or not isinstance(file.item, Path):
        return read()
    key = sha256(repr((file.item.absolute(), file.name, settings)).encode()).hexdigest()[:32]
    table_path, facts_path = (folder / f"{key}{CACHED}{suffix}" for suffix in ("parquet", "json"))
    with blaming(file.name):
        found = file.item.stat()  # before it is read, in case it grows meanwhile
    source = key, found.st_size, found.st_mtime_ns, found.st_ctime_ns, FORMAT_VERSION, _versions()

    def seal(facts: object, table: bytes) -> str:
        return sha256(json.dumps([source, facts]).encode() + table).hexdigest()

    with suppress(OSError, ValueError, LookupError, TypeError):
        table, facts = table_path.read_bytes(), json.loads(facts_path.read_bytes())
        if facts.pop("seal") == seal(facts, table):
            whole = pl.read_parquet(table)
            runs = {tuple(place): whole[start:end][names] for place, start, end, names in facts["runs"]}
            return Content([Part(**part) for part in facts["parts"]], runs, facts["others"])

    content = read()
    edges = pairwise(accumulate(map(len, content.runs.values()), initial=0))
    pl.concat(content.runs.values() or [pl.DataFrame()], how="diagonal").write_parquet(parquet := BytesIO())
    facts = {
        "format_version": FORMAT_VERSION,
        "parts": [asdict(part) for part in content.parts],
        "runs": [(place, *next(edges), run.columns) for place, run in content.runs.items()],
        "others": content.others,
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        table_path.write_bytes(parquet.getvalue())
        facts_path.write_text(json.dumps(facts | {"seal": seal(facts, parquet.getvalue())}))
    except OSError as error:
        raise InputError(f"The cache cannot be written in {folder}: {error.strerror}.") from error
    return content


@cache
def _versions() -> tuple[str, str]:
    return version("pemlife"), pl.__version__
