"""Training on megatron-core. Importing this package does not import megatron."""

import warnings

# A user can do nothing about these, and each process would put them in the run's log.
warnings.filterwarnings("ignore", ".*(Apex (is|are) not installed|full scope is deprecated)", module="megatron")
warnings.filterwarnings("ignore", "`torch.distributed.(reduce_scatter|all_gather_into)_tensor` is deprecated")
warnings.filterwarnings(
    "ignore", "The next bucket's parameter all-gather|TypedStorage is deprecated", module="megatron"
)
