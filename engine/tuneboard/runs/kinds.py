"""The table of the kinds of job. A state.json names only a kind, so a folder from elsewhere cannot choose what runs."""

from dataclasses import dataclass

TRAIN, EVAL, EXPORT, RESHARD = "train", "eval", "export", "reshard"
PREDICT, SERVE = "predict", "serve"
REWARD_TRIAL = "reward_trial"
SYNTHESIZE = "synthesize"
REVIEW = "review"
EXPAND = "expand"


@dataclass(frozen=True)
class Kind:
    #: The module that does the work. The supervisor starts it with the job's folder as its only argument.
    worker: str
    #: A run waits for its devices, is listed by `tuneboard runs`, and can be stopped and resumed.
    #: Any other job starts at once: a conversion writes one output folder or nothing, and a server leases its device.
    is_run: bool
    #: False for a run that is of passing interest, and is kept in the cache.
    is_listed: bool = True


KINDS = {
    TRAIN: Kind("tuneboard.training.worker", is_run=True),
    EVAL: Kind("tuneboard.evaluation.worker", is_run=True),
    PREDICT: Kind("tuneboard.prediction.worker", is_run=True),
    SYNTHESIZE: Kind("tuneboard.curation.synthesis_worker", is_run=True),
    REVIEW: Kind("tuneboard.curation.review_worker", is_run=True, is_listed=False),
    EXPORT: Kind("tuneboard.export.worker", is_run=False),
    RESHARD: Kind("tuneboard.reshard.worker", is_run=False),
    EXPAND: Kind("tuneboard.reshard.expansion_worker", is_run=False),
    SERVE: Kind("tuneboard.serving.server", is_run=False),
    REWARD_TRIAL: Kind("tuneboard.training.reward_trial_worker", is_run=True, is_listed=False),
}
