"""What both ways of starting the program do with their arguments."""

import os
import pkgutil
import runpy
import sys
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.core

SCRIPT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]["scripts"]
STARTS = {
    "gradswarm": lambda: pkgutil.resolve_name(SCRIPT["gradswarm"])(),
    "python -m gradswarm": lambda: runpy.run_module("gradswarm", run_name="__main__"),
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_on_windows_a_formula_is_not_a_file_pattern(start, tmp_path, monkeypatch, capsys):
    (tmp_path / "answers.xlsx").touch()
    (tmp_path / "data.csv").write_text("t,v\n1,2\n2,4\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(typer.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["gradswarm", "fit", "data.csv", "a*x"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it
    with pytest.raises(SystemExit):
        start()
    assert "no name in the formula (a, x) is a column" in capsys.readouterr().err
