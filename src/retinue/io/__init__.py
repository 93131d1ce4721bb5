"""Reading edges and documents, writing tables, and the fit file."""
