"""MkDocs hooks. The pages link as plain Markdown does, also to files outside docs/."""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

DOCS = Path(__file__).resolve().parent
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def on_config(config):
    (background,) = (part["Background"] for part in config.nav if "Background" in part)
    named = re.findall(r"[\w-]+\.md", str(config.nav))
    background += sorted(page.name for page in DOCS.glob("*.md") if page.name not in named)


def on_files(files, config):
    """Take in what the pages link to, and what that links to."""
    pages = list(DOCS.glob("*.md"))
    for page in pages:
        for link in LINK.findall(page.read_text("utf-8")):
            target = (page.parent / link).resolve()
            if target.is_file() and files.get_file_from_path(_place(target)) is None:
                how = {"abs_src_path": str(target), "inclusion": InclusionLevel.NOT_IN_NAV}
                files.append(File.generated(config, _place(target), **how))
                pages += [target] * (target.suffix == ".md")


def on_page_markdown(markdown, page, config, files):
    source = Path(page.file.abs_src_path).resolve()

    def moved(link):
        target = (source.parent / link[0]).resolve()
        return Path(os.path.relpath(_place(target), Path(_place(source)).parent)).as_posix()

    return LINK.sub(moved, markdown)


def _place(path):
    """Where a file of the repository stands in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{path.relative_to(DOCS.parent).as_posix()}"
