"""Weather synthesis in torch, on any device."""
