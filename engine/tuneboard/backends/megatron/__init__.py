"""Training on megatron-core. Importing this package does not import megatron."""

import warnings

# These are about parts that are never used here, and each process would put them in the run's log.
warnings.filterwarnings("ignore", ".*(Apex (is|are) not installed|full scope is deprecated)", module="megatron")
