"""The settings, one module for each part of the form. `config.schema` joins them."""
