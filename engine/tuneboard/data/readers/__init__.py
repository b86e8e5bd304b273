"""Reads a dataset's files into records: bytes -> text -> rows of named cells -> conversations."""

from tuneboard.data.readers.errors import UnmappedColumnsError
from tuneboard.data.readers.media import MediaFinder
from tuneboard.data.readers.sources import (
    column_names,
    column_roles,
    content_hash,
    has_more_rows,
    parts_offered,
    raw_rows,
    read_files,
    read_source,
)

__all__ = [
    "MediaFinder",
    "UnmappedColumnsError",
    "column_names",
    "column_roles",
    "content_hash",
    "has_more_rows",
    "parts_offered",
    "raw_rows",
    "read_files",
    "read_source",
]
