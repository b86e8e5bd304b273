"""Loads what a step reads beside the policy: a reference, rewards and a teacher."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from tuneboard.backends.runner import ForwardRunner, Runner
from tuneboard.config import scaling
from tuneboard.config.endpoints import is_endpoint
from tuneboard.config.model_spec import ModelSpec
from tuneboard.config.schema import Settings
from tuneboard.data.prepare import PreparedData
from tuneboard.data.rendering.tokenizer import load_tokenizer
from tuneboard.distributed.context import DistContext
from tuneboard.hub.models import download, report_download
from tuneboard.messages import Message
from tuneboard.model.scorer import Teacher
from tuneboard.model.setup import Setup
from tuneboard.objectives.distill import teacher_logits
from tuneboard.objectives.frozen_model import load_frozen_model, reference_is_adapter_off, require_same_vocabulary
from tuneboard.objectives.rewards import Rewards
from tuneboard.objectives.weighted_sft import logits_without_adapter
from tuneboard.objectives.writers import Writer, named_model, open_writer
from tuneboard.offload.storage import offloaded_model, open_storage
from tuneboard.runs.progress import Reporter


class FrozenModels:
    """Rewards and a teacher that writes are in the main process only."""

    def __init__(self, settings: Settings, data: PreparedData, dist_context: DistContext, reporter: Reporter) -> None:
        self._settings = settings
        self._data = data
        self._dist_context = dist_context
        self._reporter = reporter
        self._opened = ExitStack()
        #: None where the policy with its adapter off is the reference.
        self.reference: ForwardRunner | None = None
        self.rewards: Rewards | None = None
        #: A teacher whose distribution is learned, or else one whose written answers are.
        self.teacher: ForwardRunner | None = None
        self.writer: Writer | None = None

    def load(self) -> None:
        settings, dist_context, data = self._settings, self._dist_context, self._data
        if not (settings.stage_spec.online or settings.is_anchored):
            return
        if settings.stage_spec.uses_rewards and dist_context.is_main_process:
            rewards = Rewards(settings, data.renderer, dist_context.device, self._reporter)
            self.rewards = self._opened.enter_context(closing(rewards))
            rewards.load()
        if settings.uses_reference and not reference_is_adapter_off(settings):
            require_same_vocabulary(ModelSpec.reference(settings), data.renderer)
            self.reference = self._load(ModelSpec.reference(settings))
        if "teacher" in settings.stage_spec.frozen_models:
            self._load_teacher(settings.teacher_model or "")

    def anchor(self, policy: Runner) -> None:
        """Have the policy measure its divergences from the reference, for ASFT."""
        scorer = policy.setup.scorer
        if self.reference:
            scorer.teacher = Teacher(partial(teacher_logits, self.reference.setup), beta=0)
        else:
            scorer.teacher = Teacher(partial(logits_without_adapter, scorer), beta=0)
        self._opened.callback(setattr, scorer, "teacher", None)

    def close(self) -> None:
        self._opened.close()

    @contextmanager
    def offloaded(self) -> Iterator[None]:
        """Keep the models' weights off the device for a while. Those that are streamed are off it anyway."""
        setups: list[Setup] = [runner.setup for runner in (self.reference, self.teacher) if runner]
        setups += self.rewards.setups if self.rewards else []
        device = self._dist_context.device
        storage = open_storage(scaling.offload_target(self._settings, device.type), device)
        with offloaded_model([setup.scorer for setup in setups if not setup.stream], [], storage):
            yield

    def _load_teacher(self, name: str) -> None:
        settings, reporter = self._settings, self._reporter
        if not is_endpoint(name):
            spec = ModelSpec.from_settings(named_model(name, settings))
            if load_tokenizer(spec).get_vocab() == self._data.renderer.tokenizer.get_vocab():
                self.teacher = self._load(spec)
                return
        reporter.notice(Message("online.written_teacher", name=name))
        if self._dist_context.is_main_process:
            writer = open_writer(name, settings, self._dist_context.device, reporter)
            self.writer = self._opened.enter_context(closing(writer))

    def _load(self, spec: ModelSpec) -> ForwardRunner:
        download(spec, partial(report_download, self._reporter))
        self._reporter.phase("loading")
        examples = (self._data.train, self._data.held_out)
        model = load_frozen_model(spec, self._settings, self._settings.compute_type, self._dist_context, examples)
        return self._opened.enter_context(closing(model))
