"""Run folders and the processes behind them. Loads no torch."""
