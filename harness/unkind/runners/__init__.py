"""How a controller runs."""
