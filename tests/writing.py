"""Write tables with tamiz's own writers, as `--output` does."""

from tamiz.io.base import Output
from tamiz.io.write import check_output, is_delimited, write


def write_frame(frame, path):
    check_output(path)
    write(lambda: [Output(frame.rename(columns=str))], path)


def write_columns(source, names, path):
    """All rows of some columns of a file that was read, with their values as it had them."""
    check_output(path, source.path)
    write(lambda: (block.output(names, is_delimited(path)) for block in source.blocks(names)), path)
