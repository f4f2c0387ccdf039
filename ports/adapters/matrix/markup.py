"""The generated parts of a Markdown page. The table of coding agents uses this file too."""

from collections.abc import Iterable, Mapping


def with_parts(page: str, parts: Mapping[str, str], file: str) -> str:
    """The page, with what stands between each part's pair of markers written afresh."""
    for name, part in parts.items():
        before, opening, rest = page.partition(f"<!-- {name} -->\n")
        _, closing, after = rest.partition(f"<!-- /{name} -->")
        if not closing:
            raise SystemExit(f"{file} lacks the markers of the part {name!r}")
        page = before + opening + part + closing + after
    return page


def table(heads: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])
