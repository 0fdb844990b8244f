"""What the tests share: builders, samples and fixtures."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
