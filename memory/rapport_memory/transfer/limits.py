"""What an import refuses. docs/import-export.md states each of these."""

MIB = 2**20

FILE_BYTES = 1024 * MIB  # of JSON, once unpacked
OWN_FILE_BYTES = 256 * MIB  # the same, when people import for themselves
WORKSPACE_BYTES = 64 * 1024 * MIB  # the same for a workspace, which is stored a batch at a time
OWN_INNER_ZIP_BYTES = 64 * MIB  # of the ZIPs within an upload, which are held in memory
ZIP_DEPTH = 3
OWN_RECORDS = 200_000  # messages and facts in a person's own import
ZIP_EXPANSION = 200  # times the packed size; chat logs reach about ten
LINE_CHARACTERS = 2_000_000
CONVERSATION_CHARACTERS = 32_000_000
TEXT_CHARACTERS = 200_000
FACT_CHARACTERS = 2_000  # a learned one can outgrow its 500 when its dates are spelled out
ROOMS = 10_000  # in one export
SPACES = 200  # that one thing is shared with
NAME_CHARACTERS = 200  # ids, threads and authors
NESTING = 64
