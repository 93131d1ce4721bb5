"""Hooks for MkDocs, which let the same Markdown read well in the repository and on the site.

README.md becomes the home page, and any other file that a page links to outside docs/ is copied
to the site's repository/ folder. Formulas become MathML, which a browser draws with no script.
"""

import html
import posixpath
import re
from pathlib import Path

from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
# Blocks of code are matched first, so that nothing in them is taken for a link.
LINK = re.compile(r"^```.*?^```|\]\((?!https?:)(?P<target>[^)#\s]+)", re.MULTILINE | re.DOTALL)
FORMULA = re.compile(r'(<(span|div) class="arithmatex">)\\[(\[](.*?)\\[)\]](</\2>)', re.DOTALL)


def site_path(path):
    """Return where a file of the repository goes on the site."""
    if path == "README.md":
        return "index.md"
    return path.removeprefix("docs/") if path.startswith("docs/") else f"repository/{path}"


def resolve(target, page):
    """Return the path in the repository that a page's link leads to."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), target))


def source_of(file):
    return Path(file.abs_src_path).relative_to(ROOT).as_posix()


def on_files(files, config):
    waiting = ["README.md", *map(source_of, files.documentation_pages())]
    seen = set()
    while waiting:
        path = waiting.pop()
        if path in seen or not (ROOT / path).is_file():
            continue  # MkDocs reports a link to a missing file
        seen.add(path)
        if not path.startswith("docs/"):
            files.append(File.generated(config, site_path(path), abs_src_path=str(ROOT / path)))
        if path.endswith(".md"):
            targets = LINK.findall((ROOT / path).read_text("utf-8"))
            waiting += [resolve(target, path) for target in targets if target]
    return files


def on_page_markdown(markdown, page, **_):
    def relink(match):
        if not match["target"]:
            return match[0]
        target = site_path(resolve(match["target"], source_of(page.file)))
        return "](" + posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    return LINK.sub(relink, markdown)


def on_page_content(content, **_):
    def to_mathml(match):
        opening, tag, latex, closing = match.groups()
        display = "block" if tag == "div" else "inline"
        # The converter spaces \sim as a letter, and \thicksim as the relation that both are.
        latex = re.sub(r"\\sim\b", r"\\thicksim", html.unescape(latex).strip())
        return opening + convert(latex, display=display) + closing

    return FORMULA.sub(to_mathml, content)
