"""A clustering as one web page, in which to look at it and to correct it."""

from dfuzzy.report.page import Report, write_report

__all__ = ["Report", "write_report"]
