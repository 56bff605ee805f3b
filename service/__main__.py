"""Runs `python -m service` in a checkout that is not installed, as the Procfile's lines do."""

import runpy
import sys
from pathlib import Path

checkout = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(checkout / folder) for folder in ("bots", "graph", "memory", "service")]
runpy.run_module("rapport_service", run_name="__main__")
