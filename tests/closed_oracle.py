"""Closed patterns by their definition."""


def one_shorter(pattern):
    for place, event in enumerate(pattern):
        for item in event:
            rest = tuple(other for other in event if other != item)
            yield (*pattern[:place], *[rest][: len(rest)], *pattern[place + 1 :])


def closed_patterns(frequent):
    unclosed = {
        shorter
        for pattern, support in frequent.items()
        for shorter in one_shorter(pattern)
        if frequent.get(shorter) == support
    }
    return {pattern: support for pattern, support in frequent.items() if pattern not in unclosed}
