"""Ask/tell over plain arrays. Nothing here calls the objective.

A search writes `Requests` in scaled coordinates. The exchange turns them into a `Batch` of the user's points, finite
differences included, keeps the ledger, and hands back the answers. `Engine` runs the two in turn.
"""
