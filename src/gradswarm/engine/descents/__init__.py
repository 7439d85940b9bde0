"""Local methods. Each takes a lane from its start to a minimum, by the contract in `lanes.py`."""
