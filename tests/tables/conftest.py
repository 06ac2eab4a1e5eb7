import numpy as np
import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def patients(rng):
    """120 rows in which age, and less so ward, tell the outcome."""
    sick = np.arange(120) % 3 == 0
    return {
        "age": (50 + 20 * sick + rng.normal(0, 8, 120)).round(1),
        "bmi": rng.normal(25, 3, 120).round(2),
        "ward": np.where(rng.random(120) < 0.3 + 0.4 * sick, "north", "south").tolist(),
        "outcome": np.where(sick, "sick", "well").tolist(),
    }
