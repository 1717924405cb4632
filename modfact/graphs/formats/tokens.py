"""The lines and whole numbers of the plain-text formats."""

from modfact.documents import brief
from modfact.errors import ModfactError


def content_lines(text: str, comment: str) -> list[tuple[int, list[str]]]:
    """The number and words of each line that has any before its comment."""
    lines = enumerate(text.split("\n"), 1)
    return [(n, words) for n, line in lines if (words := line.partition(comment)[0].split())]


def whole(word: str, line: int, what: str, low: int = 0, high: int = 10**18) -> int:
    """`word` as a whole number in [low, high]."""
    if word.isascii() and word.isdigit() and len(word) < 20 and low <= int(word) <= high:
        return int(word)
    bounds = f"from {low:,} to {high:,}" if high < 10**18 else f"of at least {low}"
    raise ModfactError(f"line {line}: {what} must be a whole number {bounds}, got {brief(word)}.")
