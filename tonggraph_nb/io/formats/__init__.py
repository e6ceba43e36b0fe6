"""Model file formats, with one module for each and an entry in `registry.FORMATS`.

A format's `parse_model` passes declarations to a `builder.ModelBuilder`, which validates them and
builds the model. Its `render_model` returns the file's text; `export` checks what the format can
represent.
"""
