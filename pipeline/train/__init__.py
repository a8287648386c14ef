"""The one step, the one loop, and checkpoints. None of it needs Ray or MLflow."""

# For a process that does nothing but train; glibc reads it only at the start. By default each large
# tensor is returned to the system, and the next is faulted in anew. In a heap that is kept, the
# caches of small blocks would pin the gaps between tensors, which costs half as much memory again.
_HEAP = {"mmap_max": 0, "trim_threshold": 2**40, "tcache_count": 0, "mxfast": 0}
TRAINING_ENVIRONMENT = {
    "GLIBC_TUNABLES": ":".join(f"glibc.malloc.{key}={value}" for key, value in _HEAP.items())
}
