"""Write trial.csv, a made-up log of a product's free trial, and plans.csv, with each user's plan.

Users who import data, meet an error and then open the help cancel far more often. Nothing else matters.
"""

import csv
import random
from datetime import datetime, timedelta

ACTIONS = ["browse", "search", "edit", "share", "import", "error", "help", "export"]
TROUBLE = ["import", "error", "help"]

rng = random.Random(1)


def pick(choices):
    return choices[int(rng.random() * len(choices))]


def actions():
    return [pick(ACTIONS) for _ in range(pick(range(4, 10)))]


with open("trial.csv", "w", newline="") as log_file, open("plans.csv", "w", newline="") as plans_file:
    log, plans = csv.writer(log_file), csv.writer(plans_file)
    log.writerow(["customer", "time", "item"])
    plans.writerow(["customer", "cohort"])
    for number in range(2000):
        steps = ["sign up", *actions()]
        rest = iter(steps)
        troubled = all(step in rest for step in TROUBLE)
        if rng.random() < 0.9:
            steps.append("trial ends")
            steps += ["cancel"] if rng.random() < (0.7 if troubled else 0.2) else actions()
        time = datetime(2025, 3, 1) + timedelta(hours=number)
        for step in steps:
            time += timedelta(minutes=pick(range(5, 600)))
            log.writerow([f"u{number}", time, step])
        plans.writerow([f"u{number}", pick(["solo", "team"])])
