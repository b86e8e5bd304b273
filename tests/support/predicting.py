"""Runs a prediction in the test's own process, which saves loading torch again."""

from tuneboard.config import workspace
from tuneboard.config.yaml_files import write_settings
from tuneboard.jobs.prediction import plan_prediction
from tuneboard.prediction.job import run_prediction
from tuneboard.runs.progress import Reporter
from tuneboard.runs.run import Run


def predict_here(name, reporter_of=Reporter, **values):
    """Return the prediction's folder. A second call goes on in the same one."""
    settings, plan = plan_prediction(name, {"overwrite_output": True, **values})
    run = Run(workspace.saves() / "predicting")
    write_settings(run.settings_file, settings)
    plan.write(run)
    run.progress_file.unlink(missing_ok=True)
    run_prediction(run, reporter_of(run))
    return run
