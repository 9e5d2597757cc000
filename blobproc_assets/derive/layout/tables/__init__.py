"""Table detection. `finder.find_tables` is the entry point for a page.

`ruled` and `aligned` locate candidates, from rules and from aligned text. `grid` recovers the cells of each,
with `phrases`, `columns`, `header` and `rows`, and `validation` and `listings` reject what is not a table.
`assembly` works on the whole document.
"""
