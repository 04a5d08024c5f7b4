"""Why an answer is empty or short, and what would help with this store."""

from parspade.explore.command import quote_path
from parspade.explore.question import Question
from parspade.lattice import Lattice
from parspade.model.settings import Constraints
from parspade.queries.customers.listing import Events


def below_the_store(lattice: Lattice, min_count: int) -> str:
    return (
        f"This store holds the patterns of support {lattice.min_count:,} and up, and the view asks for "
        f"{min_count:,}. Raise or clear Minimum support. To see more, {_lowering(lattice, min_count)}"
    )


def no_rows(lattice: Lattice, question: Question, min_count: int) -> str:
    noun = question.view.removesuffix("s")
    if not lattice.customers:
        return "This store has no customers, and so no patterns."
    if not len(lattice):
        return f"No pattern reaches support {lattice.min_count:,}. To see some, {_lowering(lattice)}"
    remedies = ["lower Minimum support"] * (min_count > lattice.min_count)
    remedies += ["remove a filter"] * bool(question.options.keys() - {"min_support", "sort"})
    if remedies:
        return f"No {noun} passes. {', or '.join(remedies).capitalize()}."
    limits = lattice.snapshot.manifest.constraints
    lack = "A rule needs a pattern of two events, and this store has none."
    if 1 in (limits.max_length, limits.max_events):
        return f"{lack} Longer patterns weren't mined."
    return f"{lack} To look for some, {_lowering(lattice)}" if lattice.min_count > 1 else lack


def no_contrast(tested: int) -> str:
    if not tested:
        return "There was no pattern to test. Lower Minimum support, or remove a filter."
    return "No pattern differs between the cohorts by more than chance could explain."


def _lowering(lattice: Lattice, min_count: int | None = None) -> str:
    if not lattice.snapshot.has_idlists:
        return "explore the whole store after lowering its threshold. A lattice file alone can't be updated."
    return f"run: parspade update {quote_path(str(lattice.path))} --min-support {min_count or 'N'}"


def unmined(limits: Constraints, pattern: Events) -> dict[str, str]:
    """For the pattern "itself" and each list of its neighbours, what the store's constraints left out."""
    reasons: dict[str, str] = {}

    def note(reason: str, **places: bool) -> None:
        for place in filter(places.__getitem__, places):
            reasons[place] = f"{reasons.get(place, '')} {reason} weren't mined.".lstrip()

    def limit(most: int | None, size: int, reason: str, *growing: str) -> None:
        if most and size >= most:
            places = ("itself", "before", "after", "within", "shorter") if size > most else growing
            note(reason.format(most, "s" * (most > 1)), **dict.fromkeys(places, True))

    longer = ("before", "after", "within")
    limit(limits.max_length, sum(map(len, pattern)), "Patterns longer than {} item{}", *longer)
    limit(limits.max_events, len(pattern), "Patterns longer than {} event{}", *longer)
    limit(limits.max_event_size, max(map(len, pattern)), "Events of more than {} item{}", "within")
    if limits.ends_with:
        endings = len(set(pattern[-1]) & set(limits.ends_with))
        note(
            f"Patterns that don't end with {' or '.join(limits.ends_with)}",
            itself=not endings,
            before=not endings,
            after=True,
            within=not endings,
            shorter=endings < 2 and sum(map(len, pattern)) > 1,
        )
    return reasons
