"""Data in: graphs, the readers of files and tables, and example graphs."""
