"""The batch sources of the online stages, which have each step's completions written just before they are trained.

The step plan chooses the prompts, as it chooses examples in any stage. The completions come from the trainer's own
weights, with no copy and no merge, so they cannot be stale and the base cannot drift.
"""

from tuneboard.backends.runner import Runner
from tuneboard.config.schema import Settings
from tuneboard.data.plan import StepPlan
from tuneboard.data.prepare import PreparedData
from tuneboard.runs.progress import Reporter
from tuneboard.training.frozen_models import FrozenModels
from tuneboard.training.online.batches import OnlineBatches
from tuneboard.training.online.distillation import DistillBatches, WrittenBatches
from tuneboard.training.online.rewarded import GrpoBatches, PpoBatches


def online_batches(
    settings: Settings, plan: StepPlan, data: PreparedData, policy: Runner, frozen: FrozenModels, reporter: Reporter
) -> OnlineBatches:
    """Return the batch source of the run's stage."""
    stage = settings.stage_spec
    kind: type[OnlineBatches]
    if stage.uses_rewards:
        kind = PpoBatches if stage.has_value_head else GrpoBatches
    else:
        kind = DistillBatches if frozen.teacher else WrittenBatches
    return kind(settings, plan, data, policy, frozen, reporter)
