"""Make the bundled Debian data from a package index.

    apt-cache dumpavail | python scripts/make_debian.py

The files that it writes are described in retinue/data/debian/README.md.
"""

import gzip
import re
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from email.message import Message
from email.parser import HeaderParser
from pathlib import Path

from sklearn.feature_extraction.text import CountVectorizer

FOLDER = Path(__file__).parents[1] / "src" / "retinue" / "data" / "debian"
MIN_DEPENDENCIES = 10  # the paper keeps readers with ten follows or more
MIN_DOCUMENTS = 3  # a word in fewer documents says little about topics
# Sections named after a subject. Those named after a language, such as perl, are too easy.
SECTIONS = (
    "database",
    "editors",
    "electronics",
    "fonts",
    "games",
    "graphics",
    "mail",
    "math",
    "sound",
    "video",
)


def dependencies(package: Message) -> set[str]:
    """Return the packages that one needs or recommends, every alternative included."""
    listed = ",".join(package.get(field, "") for field in ("Depends", "Pre-Depends", "Recommends"))
    return set(re.findall(r"(?:^|[,|])\s*([a-z0-9][a-z0-9+.-]*)", listed))


def word_counts(packages: Mapping[str, Message]) -> dict[str, Counter[str]]:
    """Count the words of each package's one-line description and of its tags' values."""
    tokens = CountVectorizer(stop_words="english", token_pattern=r"\b[a-z][a-z0-9]+\b")
    analyse = tokens.build_analyzer()
    counts = {}
    for name, package in packages.items():
        tags = re.sub(r"[\w-]+::|TODO", " ", package.get("Tag", ""))
        counts[name] = Counter(analyse(f"{package['Description']} {tags}"))
    spread = Counter(word for words in counts.values() for word in words)
    return {
        name: Counter({word: n for word, n in words.items() if spread[word] >= MIN_DOCUMENTS})
        for name, words in counts.items()
    }


def write(name: str, header: tuple[str, ...], rows: Iterable[tuple[str | int, ...]]) -> None:
    """Write a sorted table with no time stamp, so that the same index gives the same bytes."""
    lines = ["\t".join(map(str, row)) + "\n" for row in (header, *sorted(rows))]
    size = (FOLDER / name).write_bytes(gzip.compress("".join(lines).encode(), mtime=0))
    print(f"{name}: {len(lines) - 1:,} rows, {size:,} bytes")


def main() -> None:
    stanzas = sys.stdin.buffer.read().decode().strip().split("\n\n")
    packages = {package["Package"]: package for package in map(HeaderParser().parsestr, stanzas)}
    needs = {name: dependencies(package) - {name} for name, package in packages.items()}
    section = {name: package["Section"] for name, package in packages.items()}

    edges = [(a, b) for a in needs if len(needs[a]) >= MIN_DEPENDENCIES for b in needs[a]]
    write("dependencies.tsv.gz", ("package", "dependency"), edges)

    counts = word_counts({name: packages[name] for name in packages if section[name] in SECTIONS})
    documents = {name for name, words in counts.items() if words}
    words = ((name, word, n) for name in documents for word, n in counts[name].items())
    write("words.tsv.gz", ("package", "word", "count"), words)
    links = ((a, b) for a in documents for b in needs[a] & documents)
    write("links.tsv.gz", ("source", "target"), links)

    named = (documents | {name for edge in edges for name in edge}) & section.keys()
    write("sections.tsv.gz", ("package", "section"), ((name, section[name]) for name in named))


if __name__ == "__main__":
    main()
