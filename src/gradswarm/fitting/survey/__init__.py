"""What is learnt about a model and its data by trying them."""
