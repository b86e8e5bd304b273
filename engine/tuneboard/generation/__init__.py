"""The one place that generates tokens. Scoring, validation, rollouts, `predict`, chat and `serve` all use it."""
