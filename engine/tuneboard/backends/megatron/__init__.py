"""Training on megatron-core. Importing this package does not import megatron."""
