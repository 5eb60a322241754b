"""Self-contained HTML reports: a finding, the plots that support it, and how it was computed."""

from kernwise.report.page import Picture, Report, Section

__all__ = ["Picture", "Report", "Section"]
