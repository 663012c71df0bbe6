"""What sets each cluster apart, in the units of the user's own table."""

from dfuzzy.description.frame import describe

__all__ = ["describe"]
