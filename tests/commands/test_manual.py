"""The manual's examples and links hold."""

import re
import shlex
from pathlib import Path

import pytest
import typer

import tymbal
from tymbal.cli.commands import app
from tymbal.cli.options import as_options
from tymbal.models.recipes.registry import recipes_sharing

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@every_page
def test_commands_parse_and_name_real_options(page):
    text = page.read_text(encoding="utf-8")
    lines = re.findall(r"^tymbal +(\w+ .*?)$", "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)), re.MULTILINE)
    lines += [f"evaluate DATA --recipe xie2023 {ending}" for ending in re.findall(r"`(--variant .*?)`", text)]
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        given = typer.main.get_command(app).commands[name].make_context(name, arguments).params
        recipes = given.get("recipe") or ["fast", "events"]
        for variant in given.get("variant") or [""]:
            options = as_options([*(given.get("settings") or ()), *variant.split()])
            assert recipes_sharing([recipes] if isinstance(recipes, str) else recipes, options, ())


def unfit_for_cmd(command):
    """What Windows' cmd.exe would read otherwise than a POSIX shell does, comments apart."""
    unquoted = re.sub(r'"[^"$`%]*"', "", command).partition(" #")[0]
    return re.findall(r"""['"\\$`%^&<~;()]|^\w+=""", unquoted)


@pytest.mark.parametrize(
    "ending", [r"--group-by 'site\d'", r"--group-by site\d", "--site-by ^a", "\\", "~/calls", '"$HOME"', "<<END"]
)
def test_the_check_for_cmd_finds_what_fails_there(ending):
    assert unfit_for_cmd(f"tymbal train {ending}")
    assert not unfit_for_cmd(r"""tymbal train --group-by "^(site\d)" # a site's clips""")


@every_page
def test_examples_can_be_typed_into_windows_cmd(page):
    text = page.read_text(encoding="utf-8")
    blocks = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", text, re.DOTALL))
    commands = re.findall(r"^(?:\w+=\S+ )*(?:tymbal|pip|python) .*", blocks, re.MULTILINE)
    commands += re.findall(r"`((?:tymbal |pip |--\w)[^`]*)`", text)
    assert [command for command in commands if unfit_for_cmd(command)] == []


def test_the_examples_in_the_help_can_too():
    root = typer.main.get_command(app)
    lines = [line for command in [root, *root.commands.values()] for line in command.epilog.splitlines()]
    assert [line for line in lines if unfit_for_cmd(line)] == []


@pytest.mark.usefixtures("rough_scanner")
def test_the_python_page_runs(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL):
        exec(code, {})
    printed = capsys.readouterr().out
    assert "Balanced accuracy" in printed and "score:owl" in printed and "(302,)" in printed


def test_every_public_name_resolves():
    assert all(getattr(tymbal, name).__doc__ for name in tymbal.__all__)
