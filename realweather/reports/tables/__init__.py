"""The papers' tables, from data to Markdown, CSV and LaTeX."""
