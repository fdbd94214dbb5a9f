"""Read and write tables as CSV, TSV, ARFF, Parquet and Excel files."""

from tamiz.data.files.options import ReadOptions
from tamiz.data.files.public import read_table
from tamiz.data.files.reading import read_file
from tamiz.data.files.source import Source
from tamiz.data.files.writing import check_output, write_frame

__all__ = ["ReadOptions", "Source", "check_output", "read_file", "read_table", "write_frame"]
