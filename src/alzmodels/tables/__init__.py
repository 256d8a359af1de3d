"""Tables as people save them: read without a silent misread, written without a live formula."""

from alzmodels.options import TableOptions
from alzmodels.tables.reading import read_table
from alzmodels.tables.table import Table, name_key
from alzmodels.tables.writing import write_csv

__all__ = ["Table", "TableOptions", "name_key", "read_table", "write_csv"]
