"""Import and export of a person's memory.

For import, start at `importer.py`. `formats` recognises the format, and `lines`, `conversations`
or `export_reader` turns the file into `entries`. A first pass (`estimate`) validates and counts
them, and a second stores them through `message_writer` and `fact_writer`.

A workspace's export is read by its platform's adapter, and stored through `talk_writer`.

For export, start at `exporter.py`. `format` defines the file, which docs/import-export.md
describes.
"""

from rapport_memory.transfer.exporter import Exporter
from rapport_memory.transfer.importer import Importer
from rapport_memory.transfer.results import ImportEstimate, ImportResult, Skip

__all__ = ["Exporter", "ImportEstimate", "ImportResult", "Importer", "Skip"]
