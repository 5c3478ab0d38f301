"""A made-up table of card payments, for the demo and the manual."""

import numpy as np
import pandas as pd


def example_payments(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Generates card payments with mixed types, nulls and 1% fraud, in the label column `fraud`.

    Parameters
    ----------
    rows : int
    seed : int
        Another seed gives other payments of the same kind.

    Examples
    --------
    >>> example_payments(1000).fraud.sum().item()
    10
    """
    random = np.random.default_rng(seed)
    fraud = random.permutation(rows) < rows // 100
    channel = np.where(random.random(rows) < 0.25 + 0.5 * fraud, "online", random.choice(["chip", "tap"], rows))
    table = pd.DataFrame(
        {
            "payment_id": np.arange(rows),
            "amount": random.lognormal(3.2 + 1.1 * fraud, 0.9).round(2),
            "km_from_home": random.lognormal(1.5 + 1.6 * fraud, 1.1).round(1),
            "hour": np.rint(random.normal(14 + 9 * fraud, 4.5)).astype(int) % 24,
            "payments_today": random.poisson(1.5 + 1.5 * fraud),
            "account_days": random.gamma(2.0, 500 - 280 * fraud).round(),
            "channel": channel,
            "merchant": random.choice(["food", "fuel", "travel", "gadgets", "clothes"], rows),
            "card_present": channel != "online",
            "fraud": fraud.astype(int),
        }
    )
    return table.assign(**{name: table[name].mask(random.random(rows) < 0.05) for name in ("km_from_home", "merchant")})
