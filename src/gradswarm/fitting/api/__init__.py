"""The entry points, which read their arguments and word what the pipeline finds."""
