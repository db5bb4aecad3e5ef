"""The HTML report: its content, tables, plots and page. Internal."""
