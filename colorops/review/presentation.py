"""What the front end shows of one item, for the static page and the server alike. See `frontend/types.d.ts`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from colorops.batch.report import Item
from colorops.operators.protocol import Metric, Operator

type OperatorTypes = Sequence[type[Operator[Any]]]
type Json = dict[str, Any]


def describe_row(item: Item, operators: OperatorTypes) -> Json:
    """Return what the contact sheet needs to show, filter and sort `item`."""
    metrics, is_failed = _list_metrics(operators), item.status == "failed"
    is_named_by_output = item.output and item.details.keys() & {"kind", "page", "print"}
    row = {
        "name": (item.output if item.output and is_named_by_output else item.input).name,
        "headline": _format_headline(item, metrics),
        "isFailed": is_failed,
        "hasNotes": bool(item.notes),
        "isProduct": "kind" in item.details,
        "severity": sum(metric.compute_severity(item.details.get(metric.name)) for metric in metrics),
    }
    if "ev" in item.details:
        row["exposure"] = {"stops": item.details["ev"], "anchor": item.details.get("anchor")}
    return row


def describe_details(item: Item, operators: OperatorTypes) -> Json:
    labels = {each.name: ", ".join(filter(None, (each.label, each.unit))) for each in _list_metrics(operators)}
    for declaration in (each for operator in operators for each in operator.auxiliary_inputs if not each.is_image):
        labels.setdefault(declaration.role, declaration.role.capitalize())
    values = item.details | {"input": item.input, "output": item.output}
    evidence = dict(item.details.get("evidence", {}))
    if len(operators) > 1 or item.details.get("print_count") == 1:  # the original is then shown without its page
        evidence.pop("outline", None)
    return {
        "error": item.error,
        "notes": item.notes,
        "fields": [
            [label, ("no", "yes")[value] if isinstance(value, bool) else str(value)]
            for name, label in (labels | {"input": "Input", "output": "Result"}).items()
            if (value := values.get(name)) is not None
        ],
        "evidence": evidence,
    }


def get_sort_key(row: Json) -> tuple[bool, bool, float]:
    """Return a key that is highest for failures, then for files with notes, then for poor metrics."""
    return row["isFailed"], row["hasNotes"], row["severity"]


def encode_json(value: object) -> str:
    """Return ASCII, so that undecodable file names survive. NaN, which a browser rejects, becomes null."""
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":"))
    except ValueError:
        return encode_json(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _list_metrics(operators: OperatorTypes) -> list[Metric]:
    return list({metric.name: metric for operator in operators for metric in operator.metrics}.values())


def _format_headline(item: Item, metrics: Sequence[Metric]) -> str:
    for metric in metrics:
        if metric.headline:
            with suppress(KeyError, TypeError):  # the item lacks this metric
                return metric.headline.format(item.details[metric.name])
    return str(item.details.get("kind", ""))
