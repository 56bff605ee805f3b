import gc
import os
import sys

# Without cached bytecode, every process that a test starts compiles the libraries for ten seconds.
sys.dont_write_bytecode = False
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command does

# The libraries are millions of lasting objects, which the default would search again and again.
gc.set_threshold(50_000)
