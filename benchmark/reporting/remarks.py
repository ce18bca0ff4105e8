"""What a reader must be told besides the figures."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from benchmark.core.settings import as_text
from benchmark.errors import listing
from benchmark.reporting import names
from benchmark.reporting.boards import Board, grouped, split_of
from benchmark.reporting.rows import UNTRAINED, YOURS, Row
from benchmark.reporting.table import Line
from benchmark.result import Result

VALIDATION_WARNING = "VALIDATION: these scores are for tuning. Do not report them as test results."
UNTRAINED_NOTE = f"{UNTRAINED} A model kept its untrained weights, which meta-training did not beat on validation data."
TRACKS = {
    "clean": "no test class was seen in training",
    "pretrained": "training may have seen the test classes",
    "unknown": "nothing says which classes it saw",
}
_MOST_CHOICES = 4
_OPTION = r"(?<![\w-])--[a-z]"


def conditions(board: Board, paper: bool = False) -> list[str]:
    """What holds for all of a board's runs, besides their own notes."""
    run, origin = board.run, board.run.backbone_origin
    for name in run.trained_on if paper else ():
        origin = re.sub(rf"(?<!\S){re.escape(name)}(?![^\s,])", names.dataset(name).replace("\\", r"\\"), origin)
    views = f" and its features are the mean of {board.views} views of each image" if board.views > 1 else ""
    return [
        *[VALIDATION_WARNING] * (split_of(run) != "test"),
        f"Backbone: {origin}; {TRACKS[run.track]}. Unless a row says otherwise, it is frozen{views}.",
    ]


def interval_note(run: Result) -> str:
    tasks = run.scoring.tasks
    if run.scoring.interval == "trials":
        return "95% t interval over trials" + (f" (n = {tasks})" if tasks else "")
    count = f" ({tasks}{' a seed' * (run.scoring.interval == 'episodes')})" if tasks else ""
    return f"95% interval over episodes{count}, for this fixed image pool"


def without_advice(notes: Iterable[str]) -> list[str]:
    """Drops each aside, clause or sentence that names an option of the command line."""
    kept = []
    for note in notes:
        for sentence in re.split(r"(?<=\.) ", re.sub(rf" \([^()]*{_OPTION}[^()]*\)", "", note)):
            if clauses := [clause for clause in sentence.split("; ") if not re.search(_OPTION, clause)]:
                kept.append("; ".join(clauses).removesuffix(".") + ".")
    return kept


def on_rows(lines: Sequence[Line], paper: bool) -> list[str]:
    """Searches, untrained weights, other versions, and whose rows they are."""
    labels = defaultdict(list)
    # A method can have a line under each backbone. A caption has no room for each one's choices.
    for same in grouped(lines, lambda line: line.label):
        label, rows = same[0].label.removesuffix(UNTRAINED), [row for line in same for row in line.rows]
        stored = max(row.other_versions for row in rows)
        if len(same) > 1 and rows[0].tuned and not paper:
            for line in same:
                labels[_search(line.rows, by_dataset=True)].append(f"{label} on {line.section}")
        else:
            labels[_search(rows, by_dataset=not paper)].append(label)
        if stored and not paper:
            others = "1 other is" if stored == 1 else f"{stored} others are"
            labels[f"the version last run is shown; {others} stored"].append(label)
    rows = [row for line in lines for row in line.rows]
    remarks = [f"{', '.join(dict.fromkeys(same))}: {text}." for text, same in labels.items() if text]
    remarks += [UNTRAINED_NOTE] * any(row.untrained for row in rows)
    if any(row.yours for row in rows) and not paper:
        remarks.append(f"Rows marked [{YOURS}] are from your results; any others come with the package.")
    return remarks


def chosen(*rows: Row) -> str:
    """The settings that their searches chose, the commonest first."""
    texts = (
        " ".join(f"{key}={as_text(value)}" for key, value in model["chosen"].items()) or "the defaults"
        for row in rows
        for model in row.models
        if "chosen" in model
    )
    counts = Counter(texts).most_common()
    return listing((text if len(counts) == 1 else f"{text} ({times}×)" for text, times in counts), _MOST_CHOICES)


def candidates(row: Row) -> int | None:
    return max((len(model["candidates"]) for model in row.models if "candidates" in model), default=None)


def machines(row: Row) -> str:
    """Such as `AMD EPYC, bfloat16, 1 thread`."""
    found = []
    for run in row.runs:
        facts = run.environment
        threads = facts.get("threads") if facts.get("device") == "cpu" else None
        parts = [facts.get("hardware") or facts.get("device", "an unknown device"), facts.get("precision")]
        found.append(", ".join(map(str, filter(None, [*parts, threads and f"{threads} thread{'s' * (threads > 1)}"]))))
    return " and ".join(sorted(set(found)))


def _search(rows: Sequence[Row], by_dataset: bool) -> str:
    searched = [row for row in rows if row.models and candidates(row)]
    if not searched:
        return ""
    among = " or ".join(map(str, sorted({candidates(row) or 0 for row in searched})))
    # Across data sets, what each method's own search chose would bury the table.
    told = [row for row in searched if row.tuned or len(rows) == 1]
    if by_dataset and len(choices := grouped(told, chosen)) > 1:
        texts = [f"{chosen(same[0])} on {' and '.join(row.run.dataset for row in same)}" for same in choices]
        return f"validation chose, from {among} candidates, {'; '.join(texts)}"
    return f"validation chose {chosen(*told) or 'the settings'} from {among} candidates"
