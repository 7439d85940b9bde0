"""Every Python block of the README and the docs runs: in order, in one namespace for each page."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def script_of(page):
    """The page with all but its code blanked out, so that a traceback gives the page's line numbers."""
    text, script = page.read_text(), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + textwrap.dedent(block[2])
    return script


@pytest.mark.parametrize("page", [page for page in PAGES if script_of(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, source_environment):
    """Fed in like a notebook's cells, so that `__main__` has no file for worker processes to import again."""
    runner = f"import sys; exec(compile(sys.stdin.read(), {str(page)!r}, 'exec'))"
    settings = {"cwd": tmp_path, "env": source_environment, "capture_output": True, "text": True}
    run = subprocess.run([sys.executable, "-c", runner], input=script_of(page), timeout=600, **settings)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_that_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
