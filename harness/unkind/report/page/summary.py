"""The top of the page, which reads the same with scripts turned off."""

from unkind.model.events import CheckEvent, Event
from unkind.report.lateness import Late, LateWrite
from unkind.report.page.markup import Markup, table, tag
from unkind.report.story import Diff, FaultLine, Story, change_diff

_MOST_OBJECTS, _MOST_FIELDS = 3, 6


def summary(story: Story) -> Markup:
    suspects = [_suspect(write, is_first=not index) for index, write in enumerate(story.suspects)]
    faults = table(["name", "target", "outcome", "fault"], map(_fault, story.faults))
    checks = table(["verdict", "name"], map(_check, story.checks))
    columns = [
        [
            *_message(story),
            *_section("First violating change", *_violation(story)),
            *_section("Checks", *[checks] * bool(story.checks)),
            *_section("Stopped by force", *(tag("p", line) for line in story.forced_stops)),
        ],
        [
            *_section("Told against true", *suspects),
            *_section("Faults", faults if story.faults else tag("p", "None was injected.")),
        ],
    ]
    return tag(
        "header",
        tag("p", _verdict(story.verdict), " ", story.name, kind="name"),
        tag("h1", story.sentence),
        tag("div", *(tag("div", *column) for column in columns if column), kind="columns"),
        tag("p", "Ran on: ", story.setting, kind="quiet"),
        *[tag("pre", story.command, kind="command")] * bool(story.command),
    )


def _section(title: str, *parts: Markup) -> list[Markup]:
    return [tag("h2", title), *parts] if parts else []


def _verdict(verdict: str) -> Markup:
    return tag("span", verdict, kind=f"verdict {verdict}")


def _link(event: Event, label: str) -> Markup:
    return tag("a", label, href=f"#event-{event.seq}")


def _diff(diff: Diff, old: str, new: str) -> list[Markup]:
    def part(rows: Diff) -> Markup:
        return table(["field", old, new], ([cell or "" for cell in row] for row in rows), kind="diff")

    rest = [tag("details", tag("summary", "More fields"), part(diff[_MOST_FIELDS:]))] if diff[_MOST_FIELDS:] else []
    return [part(diff[:_MOST_FIELDS]), *rest] if diff else []


def _violation(story: Story) -> list[Markup]:
    if (change := story.change) is None:
        return []
    link = _link(change, f"{change.reference} was {change.action.lower()} at {change.time:.3f}s")
    return [tag("p", link, f" on cluster {change.cluster}"), *_diff(story.diff, "before", "after")]


def _message(story: Story) -> list[Markup]:
    return _section("What happened", tag("pre", story.message, kind="message")) if story.message else []


def _suspect(write: LateWrite, is_first: bool) -> Markup:
    shown = write.objects[:_MOST_OBJECTS]
    more = write.total - len(shown)
    items = [*map(_late, shown), *[tag("li", f"and {more} more", kind="quiet")] * (more > 0)]
    objects = tag("ul", *items)
    body = objects if is_first else tag("details", tag("summary", "What it had not been shown"), objects)
    return tag("div", tag("p", _link(write.request, write.describe())), body, kind="suspect")


def _late(late: Late) -> Markup:
    diff = change_diff(late.true, late.told) if late.told else []
    return tag("li", late.describe(), *_diff(diff, "told", "true"))


def _fault(fault: FaultLine) -> list[str]:
    outcome = f"fired {fault.fired}x" if fault.fired else tag("span", "never fired", kind="verdict inconclusive")
    return [fault.name, fault.target, outcome, fault.description]


def _check(check: CheckEvent) -> list[str]:
    return [tag("span", _verdict(check.verdict), " as expected" * check.expected), _link(check, check.name)]
