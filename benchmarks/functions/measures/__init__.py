"""One module per measure. Its `measure(settings)` yields pairs of a file stem and Markdown."""
