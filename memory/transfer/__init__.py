"""Bring a history in, and take everything out."""

from memory.transfer.exporter import Exporter
from memory.transfer.importer import Importer
from memory.transfer.results import Forecast, Imported, Skip

__all__ = ["Exporter", "Forecast", "Imported", "Importer", "Skip"]
