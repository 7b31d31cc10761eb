"""What each architecture's instructions mean, and its calling convention."""
