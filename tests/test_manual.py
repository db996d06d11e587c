"""The manual's examples run and print what it says, and its links lead somewhere.

A page is one program: its `python` blocks run in order. A `text` block gives the output of the
one before it, which ends with the error if it raises one. A `cuda` block is a whole CUDA program.
"""

import doctest
import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tegula
from tegula import _native

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def examples(page, language):
    """Each block's code, with the output that the page gives for it, if any."""
    blocks = [*FENCE.findall(page.read_text()), ("", "")]
    return [
        (code, following if next_kind == "text" else None)
        for (kind, code), (next_kind, following) in zip(blocks, blocks[1:], strict=False)
        if kind == language
    ]


def pages_with(language):
    return [pytest.param(page, id=page.stem) for page in PAGES if examples(page, language)]


def what_is_lacking(code):
    for package in re.findall(r"^(?:import|from) (?:tegula\.)?(torch|jax)\b", code, re.M):
        if importlib.util.find_spec(package) is None:
            return package
    if re.search(r"\.cuda\(|\"cuda\"", code) and _native.gpu_count() == 0:
        return "a GPU"
    return None


def run_python(code, path, namespace, capsys):
    if code.startswith(">>>"):
        session = doctest.DocTestParser().get_doctest(code, namespace, path.stem, None, 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
        assert not runner.run(session).failed, capsys.readouterr().out
        return
    path.write_text(code)
    exec(compile(code, path, "exec"), namespace)


@pytest.mark.parametrize("page", pages_with("python"))
def test_the_python_examples_run(page, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace, lacking = {"__name__": "__main__"}, set()
    for number, (code, expected) in enumerate(examples(page, "python")):
        if missing := what_is_lacking(code):
            lacking.add(missing)
            continue
        (tmp_path / str(number)).mkdir()
        try:
            run_python(code, tmp_path / str(number) / "example.py", namespace, capsys)
        except tegula.Error as error:
            if expected is None:
                raise
            print(f"{type(error).__name__}: {error}")
        assert expected in (None, capsys.readouterr().out)
    if lacking:
        pytest.skip(f"the other examples ran, but some need {' and '.join(sorted(lacking))}")


@pytest.mark.parametrize("page", pages_with("cuda"))
def test_the_cuda_examples_run(page, tmp_path):
    if shutil.which("nvcc") is None:
        pytest.skip("needs nvcc")
    for code, expected in examples(page, "cuda"):
        (tmp_path / "example.cu").write_text(code)
        result = subprocess.run(
            [sys.executable, "-m", "tegula", "run", "--check", "example.cu"],
            env=os.environ | {"PYTHONPATH": str(Path(tegula.__file__).parents[1])},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        assert expected in (None, result.stdout)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert {page.name for page in PAGES[1:]} <= listed
