"""A made-up event log of card payments, for the demo and the manual."""

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-01")
ROWS_PER_CARD = 80
ROWS_PER_SHOP = 250
COUNTRIES = np.array(["BE", "DE", "ES", "FR", "IT", "NL"])


def example_log(rows: int = 40_000, seed: int = 0, days: int = 120) -> pd.DataFrame:
    """Returns card payments in order of time, whose fraud shows mostly in each card's and each shop's past.

    A stolen card is used for a few days, with amounts well above its usual ones. At a breached shop, most payments
    are fraud for three weeks. The columns are `payment_id`, `paid_at`, `card`, `shop`, `amount`, `country`,
    `channel` and the label `fraud`.

    Parameters
    ----------
    rows : int
    seed : int
        Another seed gives other cards and shops.
    days : int
        How long the log runs, from 1 January 2026.

    Examples
    --------
    >>> example_log(1000).paid_at.is_monotonic_increasing
    True
    """
    random = np.random.default_rng(seed)
    cards = max(rows // ROWS_PER_CARD, 1)
    shops = max(rows // ROWS_PER_SHOP, 1)
    seconds = np.sort(random.integers(days * 86_400, size=rows))
    card = random.integers(cards, size=rows)
    shop = random.integers(shops, size=rows)

    def in_episode(owner: np.ndarray, owners: int, length: int, every: int) -> np.ndarray:
        """Marks the rows within an episode of `length` days, which befalls an owner once in `every` days."""
        phase = random.uniform(0, every, owners)
        return (seconds / 86_400 + phase[owner]) % every < length

    stolen = in_episode(card, cards, 4, 250) & (random.random(rows) < 0.7)
    breached = in_episode(shop, shops, 21, 1500) & (random.random(rows) < 0.8)
    usual_amount = random.normal(3.4, 1.0, cards)[card]
    home = random.choice(COUNTRIES, cards)[card]
    abroad = random.random(rows) < np.where(stolen, 0.6, 0.05)
    online = random.random(rows) < np.where(stolen, 0.6, 0.3)
    return pd.DataFrame(
        {
            "payment_id": np.arange(rows),
            "paid_at": (START + pd.to_timedelta(seconds, unit="s")).as_unit("us"),
            "card": np.char.add("card-", card.astype(str)),
            "shop": np.char.add("shop-", shop.astype(str)),
            "amount": random.lognormal(usual_amount + 1.4 * stolen, 0.35).round(2),
            "country": np.where(abroad, random.choice(COUNTRIES, rows), home),
            "channel": np.where(online, "online", random.choice(["chip", "tap"], rows)),
            "fraud": (stolen | breached).astype(int),
        }
    )
