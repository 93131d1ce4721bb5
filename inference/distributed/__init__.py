"""One chain on several cores or processes."""
