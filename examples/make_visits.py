"""Write visits.csv, a made-up log of a web shop, in which three routines hide among random clicks."""

import random
from datetime import datetime, timedelta

PAGES = (
    ["home"] * 5 + ["search"] * 3 + ["product"] * 3 + ["offers", "blog", "reviews", "help", "cart", "login"]
)
ROUTINES = {
    ("product", "cart", "address", "pay"): 0.3,
    ("login", "reset password", "login"): 0.2,
    ("coupon refused", "help", "chat"): 0.12,
}

rng = random.Random(1)


def below(limit):
    return int(rng.random() * limit)


def clicks(most):
    return [PAGES[below(len(PAGES))] for _ in range(below(most + 1))]


with open("visits.csv", "w") as file:
    print("customer,time,item", file=file)
    for number in range(200):
        pages = clicks(6)
        for routine, share in ROUTINES.items():
            if rng.random() < share:
                pages += [page for step in routine for page in (step, *clicks(1))]
        time = datetime(2025, 3, 1) + timedelta(minutes=37 * number)
        for page in [*pages, *clicks(6)]:
            time += timedelta(seconds=5 + below(90))
            print(f"v{number},{time},{page}", file=file)
