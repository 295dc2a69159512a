"""The board as text: in a terminal, and as CSV, Markdown and LaTeX."""
