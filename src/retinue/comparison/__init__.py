"""The experiment of Cha et al. (2013) on any graph: its cases, its runs and its table."""
