"""Reads the settings that a run recorded."""

from tuneboard.compat.settings import to_settings
from tuneboard.config import trust
from tuneboard.config.resolve import with_weights
from tuneboard.config.schema import Settings
from tuneboard.config.sections.data import DATA_VERSION
from tuneboard.config.values import recorded_values
from tuneboard.config.yaml_files import read_map, write_settings
from tuneboard.runs import llamaboard_runs, provenance
from tuneboard.runs.kinds import TRAIN
from tuneboard.runs.run import Run


def adopt_queued_run(run: Run) -> None:
    """Bring up to date a run that an earlier release submitted here, and whose supervisor is only now starting it."""
    if run.recorded_state().format_version > 1:
        return
    values = read_map(run.settings_file)
    if to_settings(values).trust_remote_code:
        trust.grant(run.path)
    if run.recorded_state().kind == TRAIN and not run.checkpoints():
        write_settings(run.settings_file, to_settings({**recorded_values(values), "data_version": DATA_VERSION}))


def recorded_settings(run: Run) -> Settings:
    """Return the settings as the run's folder has them. Do not load a model with these: use `settings_of`."""
    if llamaboard_runs.is_llamaboard_run(run.path):
        return llamaboard_runs.settings(run.path)
    return to_settings(recorded_values(read_map(run.settings_file)))


def settings_of(run: Run) -> Settings:
    """Return the run's settings, with `trust_remote_code` on only if this user has allowed it for this run."""
    return recorded_settings(run).model_copy(update={"trust_remote_code": trust.is_granted(run.path)})


def settings_from_weights(run: Run, base: Settings | None = None) -> Settings:
    """Return settings for a new run, with a fresh optimizer and schedule, that starts where this one's weights are."""
    base = base or settings_of(run)
    if base.uses_adapter:
        base = provenance.pin_revision(run.path, base)
    load = llamaboard_runs.with_result if llamaboard_runs.is_llamaboard_run(run.path) else with_weights
    return load(base, run.weights()).model_copy(update={"output_dir": None, "data_version": DATA_VERSION})
