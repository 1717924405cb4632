"""Reading YAML, JSON and CSV as people save them, within limits."""

from modfact.documents.checks import (
    FORMAT_VERSION,
    brief,
    check_version,
    fields,
    located,
    read_text,
)
from modfact.documents.parsing import parse_json, parse_yaml, read_document
from modfact.documents.sheets import Sheet, folded, heading, read_rows
from modfact.documents.writing import format_json, format_yaml, plain

__all__ = [
    "FORMAT_VERSION",
    "Sheet",
    "brief",
    "check_version",
    "fields",
    "folded",
    "format_json",
    "format_yaml",
    "heading",
    "located",
    "parse_json",
    "parse_yaml",
    "plain",
    "read_document",
    "read_rows",
    "read_text",
]
