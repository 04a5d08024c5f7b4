"""Write alarms-march.csv and alarms-april.csv, the made-up alarm log of one plant, as its console exports it.

Low coolant, a hot bearing and then vibration usually end in a trip. Each of them also occurs alone, a level
switch chatters, and the other alarms are noise.
"""

import random
from datetime import datetime, timedelta

CASCADE = ["COOLANT_LOW", "BEARING_HOT", "VIBRATION", "TRIP"]
DAYS = 30

rng = random.Random(1)


def between(low, high):
    return low + int(rng.random() * (high - low))


def moments(count):
    return [between(0, DAYS * 86_400 - 600) for _ in range(count)]


def alarms(cascades):
    for second in moments(400 * DAYS):
        yield second, f"TAG_{between(0, 60):02}"
    for second in moments(3 * DAYS):
        for _ in range(8):
            yield (second := second + between(3, 20)), "LEVEL_SWITCH"
    for second in moments(cascades):
        for tag in CASCADE if rng.random() < 0.8 else CASCADE[:-1]:
            yield (second := second + between(10, 90)), tag
    for tag in CASCADE:
        yield from ((second, tag) for second in moments(25))


for name, start, cascades in (("march", datetime(2025, 3, 1), 60), ("april", datetime(2025, 4, 1), 6)):
    raised = [(second, tag, "ACTIVE") for second, tag in alarms(cascades)]
    cleared = [(second + between(1, 200), tag, "CLEARED") for second, tag, _ in raised]
    with open(f"alarms-{name}.csv", "w") as file:
        print("Time;Tag;State", file=file)
        for second, tag, state in sorted(raised + cleared):
            print(f"{start + timedelta(seconds=second):%d.%m.%Y %H:%M:%S};{tag};{state}", file=file)
