import os
import subprocess
import sys


def test_loops_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in the way stops even root
    blocked = str(tmp_path / "__pycache__")
    (tmp_path / "loop.py").write_text(
        "from pemlife.compiled import compiled\n@compiled\ndef twice(x): return 2 * x\nprint(twice(21))"
    )
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    done = subprocess.run(
        [sys.executable, tmp_path / "loop.py"], env=os.environ | nowhere, capture_output=True
    )
    assert (done.stdout.strip(), done.stderr) == (b"42", b"")
