"""The user's problem as the engine needs it: flat variables within bounds, and a function that answers batches."""
