"""How far two measurements of the same things lie apart (Bland and Altman, 1986)."""

import numpy as np

LIMIT_SD = 1.96


def limits_of_agreement(differences: np.ndarray) -> dict[str, float]:
    """The bias and, if the differences vary, the two limits. Each is under its label in a plot."""
    bias = float(differences.mean())
    spread = LIMIT_SD * float(differences.std(ddof=1)) if len(differences) > 1 else 0
    if not spread:
        return {"bias": bias}
    return {"bias": bias, f"+{LIMIT_SD} SD": bias + spread, f"−{LIMIT_SD} SD": bias - spread}
