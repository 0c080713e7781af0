"""Plain networks, their Lightning modules, preprocessing and Grad-CAM."""

import os
from pathlib import Path

# With huge pages, a step spends a tenth less on its large buffers. torch reads this at its first allocation.
if Path("/sys/kernel/mm/transparent_hugepage").exists():
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
