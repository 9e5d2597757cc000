"""The built-in TEI engine: builds GROBID-compatible TEI from the page layout of a PDF.

`engine.build_tei` adds article analysis to the layout of a document. Compiling the stages'
regular expressions costs more than parsing a paper, so this package imports no submodule.
"""
