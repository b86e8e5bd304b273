"""Reads PDF, Word, Markdown, HTML and text files: bytes -> blocks such as headings and paragraphs -> passages."""
