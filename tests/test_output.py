import pytest

from pemlife.output import staged


def test_an_interrupted_run_leaves_earlier_results_whole(tmp_path):
    with staged(tmp_path) as folder:
        (folder / "a.csv").write_text("first")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path) as folder:
        (folder / "a.csv").write_text("second")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.csv": "first"}
