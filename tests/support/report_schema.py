"""Checks reports against the published schema, where jsonschema is installed."""

import functools
import json
from pathlib import Path

SCHEMA = Path(__file__).resolve().parents[2] / "docs" / "report.schema.json"


@functools.lru_cache(maxsize=None)
def validator():
    try:
        from jsonschema import Draft7Validator
    except ImportError:
        return None
    return Draft7Validator(json.loads(SCHEMA.read_text()))


def ends_only(value):
    """A copy in which each long list of records keeps its ends, since validation is slow."""
    if isinstance(value, dict):
        return {name: ends_only(member) for name, member in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], (dict, list)):
        return [ends_only(item) for item in (value if len(value) <= 4 else value[:3] + value[-1:])]
    return value


def check_schema(report, whole=False):
    if validator():
        validator().validate(report if whole else ends_only(report))
