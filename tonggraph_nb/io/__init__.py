"""Model files, table files, code generation and conversion to other libraries."""
