"""Writing results so that a failed or interrupted run leaves the earlier ones whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

FORMAT_VERSION = 1


@contextmanager
def staged(out: str | Path) -> Iterator[Path]:
    """A scratch folder to write into. Its files move into `out` only if the block ends without an error."""
    folder = Path(out)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".unfinished-") as scratch:
        yield Path(scratch)
        for path in Path(scratch).iterdir():
            path.replace(folder / path.name)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON (no NaN) that carries the format version."""
    text = json.dumps({"format_version": FORMAT_VERSION, **content}, indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")
