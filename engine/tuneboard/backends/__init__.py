"""Ways of executing an optimizer step."""
