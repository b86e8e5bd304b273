"""Turns runs, scores and reports into HTML, with the templates in templates/."""
