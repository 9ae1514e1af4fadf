"""The README's chart."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_chart_shows_the_manuals_figures():
    drawn = subprocess.check_output([sys.executable, ROOT / "apps/bench/chart.py"], text=True)
    assert drawn == (ROOT / "docs/images/speed.svg").read_text()
