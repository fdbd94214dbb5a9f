"""Read tables from files, whole or a block of rows at a time, and write them."""

from tamiz.io.base import ReadOptions
from tamiz.io.read import read_file, read_table
from tamiz.io.source import Source
from tamiz.io.write import check_output

__all__ = ["ReadOptions", "Source", "check_output", "read_file", "read_table"]
