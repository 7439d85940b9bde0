"""How a search asks for points and is told their values."""
