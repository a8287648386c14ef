"""The one step, the one loop, and checkpoints. None of it needs Ray or MLflow."""

import os

_HEAP = {
    # Or each large tensor is returned to the system, and the next is faulted in anew.
    "mmap_max": 0,
    "trim_threshold": 2**40,
    # Ray trains on a thread, whose own arena would do so all the same.
    "arena_max": 1,
    # Cached small blocks pin the gaps between tensors, which costs half as much memory again.
    "tcache_count": 0,
    "mxfast": 0,
}
_TUNABLES = [f"glibc.malloc.{key}={value}" for key, value in _HEAP.items()]
# For a process that does nothing but train. glibc reads it only at the start; a later value wins.
TRAINING_ENVIRONMENT = {
    "GLIBC_TUNABLES": ":".join([*_TUNABLES, *os.environ.get("GLIBC_TUNABLES", "").split()])
}
