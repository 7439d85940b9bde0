"""The shell examples of docs/command-line.md run, and print what the page shows."""

import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import gradswarm
from gradswarm.cli.operations import FUNCTIONS
from gradswarm.cli.ready import MAKERS

PAGE = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
EXAMPLE = re.compile(r"^\$ ((?:.*<<EOF\n(?:.*\n)*?EOF|.*)\n)((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def test_the_examples_print_what_is_shown(tmp_path):
    program = f'gradswarm() {{ {shlex.quote(sys.executable)} -m gradswarm "$@"; }}\n'
    environment = os.environ | {"PYTHONPATH": str(Path(gradswarm.__file__).parents[1])}
    examples = EXAMPLE.findall(PAGE)
    assert len(examples) == PAGE.count("\n$ ") > 3
    for command, shown in examples:
        done = subprocess.run(
            ["sh", "-c", program + command], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        printed = done.stdout + done.stderr
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE), (
            command + printed
        )
        assert done.returncode == (2 if shown.startswith("gradswarm:") else 0)
    assert (tmp_path / "fit.png").exists()


def test_the_page_lists_every_function():
    assert [name for name in FUNCTIONS if not re.search(rf"`{name}\b", PAGE) and not name.startswith("arc")] == []


def test_the_pages_list_every_ready_model():
    for page in ("models.md", "api.md"):
        text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
        assert [name for name in MAKERS if not re.search(rf"[`.]{name}\b", text)] == []
