"""Bring a history in, and take everything out."""

from rapport_memory.transfer.exporter import Exporter
from rapport_memory.transfer.importer import Importer
from rapport_memory.transfer.results import ImportEstimate, ImportResult, Skip

__all__ = ["Exporter", "ImportEstimate", "ImportResult", "Importer", "Skip"]
