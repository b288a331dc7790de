import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hmmlab import jit

jit.CHECK_TRUSTED = True

# Nearly all of JAX's time here is compilation.
os.environ |= {"JAX_DISABLE_MOST_OPTIMIZATIONS": "1", "XLA_FLAGS": "--xla_cpu_use_fusion_emitters=false"}
# With torch, JAX and Numba loaded, the collector would take a large share of the run.
gc.set_threshold(100_000)

# Seeded, and with no deadline, since a first example may compile a kernel.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

DATA = Path(os.environ.get("HMMLAB_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def data_file():
    """Find a file of the public data sets, or skip the test."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is not in the data folder; see docs/data.md and set HMMLAB_DATA")
        return DATA / name

    return find
