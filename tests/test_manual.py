"""The manual's `sh` and `python` blocks run as written, and its links and paths resolve."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from hushbeat import cli
from support.commands import launcher, python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BENCHMARKS = ROOT / "benchmarks" / "README.md"
FOLDERS = {path.name for path in ROOT.iterdir() if path.is_dir()}
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture
def shell():
    with launcher() as folder:
        environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
        yield lambda code, cwd: subprocess.run(
            ["bash", "-ec", code], cwd=cwd, env=environment, capture_output=True, text=True
        )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
@pytest.mark.slow
def test_the_examples_run(page, shell, tmp_path):
    if "\nopenssl " in text_of(page) and not shutil.which("openssl"):
        pytest.skip("needs openssl on PATH")
    shutil.copytree(
        ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*.lock.json")
    )
    for language, code in BLOCK.findall(text_of(page)):
        done = (shell if language == "sh" else python)(code, tmp_path)
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        assert "Traceback" not in done.stderr, code
        assert not re.search(r"^error: ", done.stderr, re.MULTILINE), f"{code}\n{done.stderr}"


each_page = pytest.mark.parametrize(
    "page", [*PAGES, BENCHMARKS], ids=lambda page: page.relative_to(ROOT).as_posix()
)


@each_page
def test_the_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(linked), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@each_page
def test_the_paths_in_backticks_exist(page):
    """A word is a path of the repository if it starts with one of its folders, or names code."""
    prose = re.sub(r"^```.*?^```", "", text_of(page), flags=re.MULTILINE | re.DOTALL)
    words = [word for code in re.findall(r"`([^`]+)`", prose) for word in code.split()]
    paths = [
        word
        for word in words
        if re.match(r"(\./)?[\w.-]+/", word)
        and (Path(word).parts[0] in FOLDERS or word.endswith(".py") or "/hushbeat_" in word)
    ]
    assert [path for path in paths if not any(ROOT.glob(path))] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", text_of(PAGES[0])))
    assert listed == {page.name for page in PAGES[1:]}


def test_commands_that_need_a_server_use_real_options():
    """Those stand in `console` blocks, which are not run."""
    import typer.main

    commands = typer.main.get_command(cli.app).commands
    shown = [
        line.split(" -- ")[0].split(" | ")[0]
        for page in PAGES
        for line in re.findall(
            r"^\$ hushbeat (.*)", text_of(page).replace("\\\n", ""), re.MULTILINE
        )
    ]
    assert shown
    for line in shown:
        options = {
            option for parameter in commands[line.split()[0]].params for option in parameter.opts
        }
        assert set(re.findall(r" (--[\w-]+)", line)) <= options, line
