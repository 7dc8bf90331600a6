"""Imports run one way. Those inside a function, or only for type checkers, count too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pemlife

PACKAGE = Path(pemlife.__file__).parent
# Each package may import those before it. The single modules beside them are below all of these.
LAYERS = ["decompose", "search", "logs", "health", "forecast", "campaign", "voltage"]
LAYERS += ["plots", "report", "commands", "cli", "studies", "__main__"]
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
    if path != PACKAGE / "__init__.py"  # its lazy exports name every layer
}


def imported_by(module):
    names = set()
    for node in ast.walk(ast.parse(FILES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            inner = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {name if name in FILES else node.module for name in inner}
    return names & FILES.keys()


def layer(module):
    package = module.split(".")[1]
    return LAYERS.index(package) if package in LAYERS else -1


def test_no_module_imports_from_above_or_in_a_circle():
    imports = {module: imported_by(module) for module in FILES}
    pairs = [(module, other) for module in imports for other in imports[module]]
    assert len(pairs) > len(FILES)
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []
    by_voltage = {other.split(".")[1] for module, other in pairs if module.startswith("pemlife.voltage")}
    assert not by_voltage & {"forecast", "campaign"}  # the two branches meet only in the report
    TopologicalSorter(imports).prepare()  # raises on a cycle, and names it
