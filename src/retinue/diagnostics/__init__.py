"""Whether to trust a fit: traces for ArviZ, a verdict, plots and the report."""
