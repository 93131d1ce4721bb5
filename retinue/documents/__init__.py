"""Topics of linked documents."""
