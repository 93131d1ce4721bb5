"""The computer that the work runs on: its cores, its memory and its disk."""
