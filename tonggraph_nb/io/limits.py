"""Size limits for input files. Each is checked before the corresponding memory is allocated."""

# The size after decompression. This is over 30 times the size of barley.bif.
MAX_FILE_BYTES = 64 * 2**20
# The total over all tables in a file, because one `default` row or noisy-MAX node can expand to
# a table of any size. This is 160 MB of float64; barley has 130,180 cells.
MAX_CELLS = 20_000_000
# A UAI file declares a variable in two bytes, and any cardinality in ten.
MAX_VARIABLES = 2_000_000
MAX_STATES = 100_000
MAX_TOTAL_STATES = 10_000_000
# The nesting depth of XML elements or NET brackets. A table over 63 variables needs 63.
MAX_NESTING = 100
# An XML element takes four bytes in a file, and a hundred times that in memory.
MAX_ELEMENTS = 4_000_000
# Each cell of a worksheet, blank or not, is a Python object during parsing.
MAX_SHEET_CELLS = 5_000_000
