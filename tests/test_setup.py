"""The three descriptions of the environment agree."""

import tomllib
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
WANTED = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["test"]]
CONDA_NAMES = {"pytorch-cpu": "torch", "matplotlib-base": "matplotlib"}


def ranges(lines):
    requirements = [Requirement(line) for line in lines if not line.startswith(("#", "-"))]
    return {canonicalize_name(CONDA_NAMES.get(r.name, r.name)): r.specifier for r in requirements}


def test_conda_environment_has_the_ranges_of_the_package():
    environment = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))
    *from_conda, from_pip = environment["dependencies"]
    assert environment["channels"] == ["conda-forge", "nodefaults"]
    assert ranges(from_conda + from_pip["pip"]) == ranges(
        [*WANTED, "pip", f"python{PROJECT['requires-python']}"]
    )


def test_lock_pins_every_dependency_inside_its_range():
    locked = ranges((ROOT / "requirements.lock").read_text("utf-8").splitlines())
    for name, allowed in ranges(WANTED).items():
        (pin,) = locked[name]
        assert pin.operator == "==" and pin.version in allowed, name


def test_locks_name_no_address_and_no_platform_build():
    for lock in [ROOT / "requirements.lock", *ROOT.glob("tests/benchmarks/requirements-*.txt")]:
        pins = [line for line in lock.read_text("utf-8").splitlines() if not line.startswith("#")]
        assert [pin for pin in pins if "==" not in pin or set(pin) & set("/@+")] == []


def test_citation_has_the_version_of_the_package():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == PROJECT["version"]
