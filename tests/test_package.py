"""`import pemlife`: what it gives, and what it leaves alone."""

import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pemlife


def printed(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


def test_editors_see_the_names_that_exist():
    tree = ast.parse(Path(pemlife.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    typed = {node.names[0].name: f"pemlife.{node.module}" for node in imports}
    assert sorted(typed) == sorted(pemlife.__all__) == dir(pemlife)
    for name, module in typed.items():
        assert getattr(pemlife, name) is getattr(import_module(module), name)
    assert not hasattr(pemlife, "outlok")


def test_the_import_loads_no_library():
    assert printed("import sys, pemlife; print({'numpy', 'pandas', 'torch'} & set(sys.modules))") == "set()\n"


def test_a_figure_changes_no_global_style_and_needs_no_seaborn():
    code = """
import sys, matplotlib
before = repr(matplotlib.rcParams)
import pemlife
pemlife.plot_outlook
pemlife.plots.style.panels()
print(repr(matplotlib.rcParams) == before, 'seaborn' in sys.modules)
"""
    assert printed(code) == "True False\n"
