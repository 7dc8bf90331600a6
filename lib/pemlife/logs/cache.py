"""Each file's reduced rows, kept in a folder so that a later run reads only what is new.

An entry is a Parquet file, and a JSON file with its parts and a seal. The seal is a hash of both, of the
log file's size and times, of the options and of the versions. So a changed file, a damaged entry, or one
that is half written, by an interrupted run or by another process just now, is simply made again.
"""

import json
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from io import BytesIO
from itertools import accumulate, pairwise
from pathlib import Path

import polars as pl

from pemlife.core import InputError
from pemlife.logs.headers.settings import Settings
from pemlife.logs.parts import CACHED, blaming
from pemlife.logs.rows import Content, Part

FORMAT_VERSION = 2


class Entry:
    """A file's place in the cache. Make it before the file is read, in case that grows meanwhile."""

    def __init__(self, folder: Path, path: Path, name: str, settings: Settings) -> None:
        key = sha256(repr((path.absolute(), name, settings)).encode()).hexdigest()[:32]
        self.table_path, self.facts_path = (folder / f"{key}{CACHED}{kind}" for kind in ("parquet", "json"))
        with blaming(name):
            found = path.stat()
        self.source = key, found.st_size, found.st_mtime_ns, found.st_ctime_ns, FORMAT_VERSION, _versions()

    def _seal(self, facts: object, table: bytes) -> str:
        return sha256(json.dumps([self.source, facts]).encode() + table).hexdigest()

    def load(self) -> Content | None:
        with suppress(OSError, ValueError, LookupError, TypeError):
            table, facts = self.table_path.read_bytes(), json.loads(self.facts_path.read_bytes())
            if facts.pop("seal") == self._seal(facts, table):
                whole = pl.read_parquet(table)
                readings = [whole[start:end][names] for start, end, names in facts["readings"]]
                return Content([Part(**part) for part in facts["parts"]], readings, facts["others"])
        return None

    def store(self, content: Content) -> None:
        edges = pairwise(accumulate(map(len, content.readings), initial=0))
        pl.concat(content.readings, how="diagonal").write_parquet(parquet := BytesIO())
        facts = {
            "format_version": FORMAT_VERSION,
            "parts": [vars(part) for part in content.parts],
            "readings": [(*next(edges), readings.columns) for readings in content.readings],
            "others": content.others,
        }
        folder = self.table_path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self.table_path.write_bytes(parquet.getvalue())
            self.facts_path.write_text(json.dumps(facts | {"seal": self._seal(facts, parquet.getvalue())}))
        except OSError as error:
            raise InputError(f"The cache cannot be written in {folder}: {error.strerror}.") from error


@cache
def _versions() -> tuple[str, str]:
    return version("pemlife"), pl.__version__
