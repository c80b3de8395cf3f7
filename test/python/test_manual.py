"""The manual's examples run, its links lead somewhere, and it leaves no part of the interface out.

manual.py says how a page marks its examples.
"""

import inspect
import os
import platform
import re
import sys
from pathlib import Path

import pytest
from check_command import BUILD, tilewright
from manual import PAGES, ROOT, run_page, run_shell, tokens_of

import tilewright as tw
from tilewright import onnx_backend

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture
def new_user(tmp_path, monkeypatch, records):
    """An empty home beside a finished build. Downloads and tools stay in the real cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{Path(sys.executable).parent}", prepend=":")
    monkeypatch.setenv("PYTHONPATH", str(Path(tw.__file__).absolute().parents[1]))
    monkeypatch.setenv("TILEWRIGHT_ROCM_EMBED_IR", "1")
    for folder in (BUILD, ROOT / "include"):
        (tmp_path / folder.name).symlink_to(folder)
    return tmp_path


@each_page
def test_the_examples_run(page, new_user):
    if page.stem == "intel" and platform.machine() != "x86_64":
        pytest.skip("Intel's OpenCL runtime for CPUs needs x86-64")
    run_page(page, new_user)


def test_the_demo_and_the_commands_in_the_example_files_run(new_user, monkeypatch):
    monkeypatch.chdir(new_user)
    Path("examples").symlink_to(ROOT / "examples")
    text = "".join(path.read_text() for path in sorted(Path("examples").glob("*.*")))
    commands = re.findall(r"^(?://|#)   (tilewright .*)", text, re.MULTILINE)
    assert commands
    for command in ["python examples/demo.py", *commands]:
        printed, failed = run_shell(command)
        assert not failed, f"{command}\n{printed}"


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nfalse\ntrue\n```",
        "```sh\necho 1\n```\n```text\n2\n```",
        "```console varies\n$ echo 1 left\n2 right\n```",
        "```console\n$ echo error: but no failure\nerror: but no failure\n```",
        "```python\nimport tilewright as tw\ntw.load('missing.twm')\n```",
        "```json file=unused.json\n{}\n```",
        "```c from=README.md\nnot in that file\n```",
        "```sh skip\ntrue\n```",
        "```c\nint unmarked;\n```",
        "    indented",
    ],
)
def test_a_wrong_example_is_caught(text, tmp_path):
    (tmp_path / "page.md").write_text(text + "\n")
    with pytest.raises(AssertionError, match=r"page\.md:1"):
        run_page(tmp_path / "page.md", tmp_path)


def inline_of(page, *kinds):
    return [it for token in tokens_of(page) for it in token.children or [] if it.type in kinds]


def links_of(page):
    links = [
        it.attrGet("href") or it.attrGet("src") for it in inline_of(page, "link_open", "image")
    ]
    return [link for link in links if not link.startswith("https://")]


def anchors_of(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    titles = [tokens[i + 1].content for i, it in enumerate(tokens) if it.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_and_paths_lead_somewhere(page):
    for link in links_of(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
    folders = "bench|cmake|docs|examples|include|python|scripts|src|test"
    for code in inline_of(page, "code_inline"):
        # A part in capitals, as in test/unit/LAYER, is a placeholder.
        for path in re.findall(rf"(?:^| )((?:{folders})/[\w/.*-]+)(?= |$)", code.content):
            assert any(ROOT.glob(re.sub(r"\b[A-Z]{4,}\b", "*", path.rstrip("/")))), path


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    assert {f"docs/{page.name}" for page in pages} <= set(links_of(readme))


def undocumented(names):
    """Those that are in no code span or example."""
    code = [it.content for page in PAGES for it in inline_of(page, "code_inline")]
    code += [it.content for page in PAGES for it in tokens_of(page) if it.type == "fence"]
    assert names
    return set(names) - set(re.findall(r"--[\w-]+|-\w\b|\w+", " ".join(code)))


def test_every_command_and_option_is_described():
    overview = tilewright("--help").stdout
    commands = re.findall(r"^  ([a-z]+)  ", overview, re.MULTILINE)
    helps = [overview, *(tilewright(name, "--help").stdout for name in commands if name != "opt")]
    options = re.findall(r"^  (-[\w,-]+)", "".join(helps), re.MULTILINE)
    assert not undocumented([*commands, *",".join(options).split(",")])


def test_every_environment_variable_is_described():
    sources = [path for folder in ("src", "python") for path in (ROOT / folder).rglob("*.*")]
    texts = [path.read_text() for path in sources if path.suffix in (".cpp", ".h", ".py")]
    assert not undocumented(re.findall(r'"(TILEWRIGHT_\w+)"', "".join(texts)))


def belongs(member, module):
    """A module has other members only for its own use."""
    home = member.__name__ if inspect.ismodule(member) else getattr(member, "__module__", None)
    return home is None or home.startswith(module.__name__)


def public_names(owner):
    if inspect.isclass(owner):
        names = [*vars(owner), *inspect.get_annotations(owner)]
    else:
        own = [name for name, member in vars(owner).items() if belongs(member, owner)]
        names = getattr(owner, "__all__", own)
    return [name for name in names if name[0] != "_" and name != "TYPE_CHECKING"]


CLASSES = [it for it in vars(tw).values() if inspect.isclass(it) and belongs(it, tw)]


@pytest.mark.parametrize(
    "owner",
    [tw, tw.linalg, tw.nn, tw.reference, tw.sim, onnx_backend]
    + [it for it in CLASSES if not issubclass(it, (tw.Error, tw.Size))],
    ids=lambda owner: owner.__name__,
)
def test_every_python_name_is_described(owner):
    assert not undocumented(public_names(owner))


def test_every_function_of_the_c_api_is_described():
    header = (ROOT / "include" / "tilewright" / "runtime.h").read_text()
    assert not undocumented(re.findall(r"\b(tw_\w+)\(", header))
