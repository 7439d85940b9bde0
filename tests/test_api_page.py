"""The API page lists every public name, with the arguments that it has."""

import inspect
import re
from pathlib import Path

import pytest

import gradswarm

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
SIGNATURES = re.findall(r"^gradswarm\.([\w.]+)\((.*?)\)(?: ->.*?)?$", PAGE, re.MULTILINE | re.DOTALL)


def test_every_public_name_is_there():
    assert [name for name in (*gradswarm.__all__, *gradswarm.torch.__all__) if name not in PAGE] == []


@pytest.mark.parametrize("name, shown", SIGNATURES, ids=[name for name, _ in SIGNATURES])
def test_each_signature_is_the_real_one(name, shown):
    function = gradswarm
    for part in name.split("."):
        function = getattr(function, part)
    written = eval(f"lambda {' '.join(shown.split())}: None", {"inf": float("inf")})
    real, listed = (inspect.signature(each).parameters.values() for each in (function, written))
    assert [(each.name, each.kind, each.default) for each in listed] == [(p.name, p.kind, p.default) for p in real]
