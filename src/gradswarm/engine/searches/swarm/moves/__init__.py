"""Ways to choose where a descent starts. Each file declares a `MOVE`, and `table.py` lists them."""
