"""Corrections to MuPDF's structured text that need glyph positions.

Reading a glyph from Python costs about as much as MuPDF spends on extracting five. So each module
searches the plain text for a symptom, and reads only the glyphs around it.
"""
