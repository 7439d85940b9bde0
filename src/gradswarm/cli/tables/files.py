"""The text of a file. A workbook's sheet becomes text too, with a line for each row, so that one reader serves both."""

import io
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile

import webencodings
from python_calamine import CalamineError, CalamineWorkbook

from gradswarm.cli.tables.rows import Hints, find_layout

LARGEST = 2**27  # bytes of a file, or a quarter of what a workbook may unpack to, or 8 for each cell of a sheet


def read_text(file: BinaryIO, hints: Hints) -> str:
    """Numbers are the same in every 8-bit encoding, so a byte that is not UTF-8 can only mar a heading."""
    data = file.read(LARGEST + 1)
    _limit(len(data), LARGEST, "bytes")
    try:
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _read_workbook(data, hints)
        return data.decode(hints.encoding, "replace") if hints.encoding else webencodings.decode(data, "utf-8")[0]
    except (CalamineError, BadZipFile) as error:
        raise ValueError(f"this cannot be read as a workbook ({error}): save the table as .xlsx or CSV") from None
    except LookupError:
        raise ValueError(f"--encoding {hints.encoding} is not a known text encoding") from None


def _limit(size: int, most: int, unit: str) -> None:
    if size > most:
        raise ValueError(f"the table has more than {most:,} {unit}: fit it from Python, with gradswarm.fit")


def _read_workbook(data: bytes, hints: Hints) -> str:
    def written(cell: object) -> str:
        if isinstance(cell, float):  # a fourth decimal keeps 1.234 from looking like thousands
            text = repr(cell).removesuffix(".0")
            return (text + "0" if text[-4:-3] == "." else text).replace(".", hints.decimal or ".")
        return " ".join(str(cell).split()).replace('"', "”")

    _limit(sum(part.file_size for part in ZipFile(io.BytesIO(data)).infolist()), 4 * LARGEST, "bytes unpacked")
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = {}
    cells = 0
    for name in (name for name in book.sheet_names if hints.sheet in (None, name)):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        _limit(cells := cells + (sheet.total_height + 1) * (sheet.total_width + 1), LARGEST // 8, "cells")
        sheets[name] = ["\t".join(map(written, row)) for row in sheet.to_python(skip_empty_area=False)]
    names = [name for name, lines in sheets.items() if find_layout(lines, "\t").numeric] or list(sheets)[:1]
    if len(names) != 1:
        raise ValueError(f"choose a sheet with --sheet: {', '.join(map(repr, names or book.sheet_names))}")
    return "\n".join(sheets[names[0]])
