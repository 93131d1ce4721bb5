"""Topic models for follow graphs and linked documents."""
