"""The public results, with their files and pages. Each kind has a record of plain data, a view, and a result."""
