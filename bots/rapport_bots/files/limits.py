"""How much of people's files is read. docs/files.md states each of these."""

MB = 1024 * 1024

FILES = 10  # for one question
FILE_BYTES = 25 * MB
UNPACKED_BYTES = 500 * MB  # of an Office file, which is an archive
CHARACTERS = 1_000_000  # of one file's text
SCANNED_PAGES = 20  # of one file
DOWNLOAD_SECONDS = 60
PARSE_SECONDS = 30
PARSE_MEMORY = 1024 * MB
PARSERS = 4  # at a time, in each worker
IMAGE_PIXELS = 80_000_000
IMAGE_SIDE = 1_568  # pixels. A larger image is scaled down, as providers would.
IMAGE_BYTES = 700_000  # once stored, so that a prompt's images fit in every provider's request
