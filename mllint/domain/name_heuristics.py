"""Heuristics on identifiers, for the few rules that accept a name as evidence."""

import re
from enum import Enum
from functools import lru_cache


class PartitionRole(Enum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


_ROLES_IN_PATTERN_ORDER = list(PartitionRole)
_WORD_PATTERN = re.compile(r"(?<=\d)x\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ROLE_WORD_PATTERN = re.compile(
    r"(?:[xy]|df)?(?:(train(?:ing)?|trn|tr)|(val(?:id(?:ation|ate)?)?|dev|va|vld|cv)"
    r"|(test(?:ing)?|tst|te|holdout|heldout))(?:[xy]|df|set|data|dataset|loader|gen|file|labels?)?"
)
_FEATURE_WORDS = {"x", "feature", "features", "feat", "feats", "predictors", "xtrain", "xtest"}
_LABEL_WORDS = {"y", "label", "labels", "target", "targets", "outcome", "response", "ytrain", "ytest"}
_TIME_WORDS = {"date", "dates", "datetime", "timestamp", "ds", "dt", "ts", "datum", "fecha"}
_TIME_UNITS = {"time", "year", "month", "week", "day", "hour", "period", "quarter"}
_TIME_QUALIFIERS = {"open", "close", "start", "end", "event", "local", "utc", "unix", "pickup", "stamp"}
_ENTITY_WORDS = {
    *("patient", "user", "subject", "customer", "client", "participant", "person", "speaker", "author"),
    *("student", "account", "member", "household", "device", "session", "player", "driver", "animal"),
}
_COORDINATE_WORDS = ({"lat", "latitude", "northing"}, {"lon", "lng", "long", "longitude", "easting"})
_RECORD_WORDS = {"record", "row", "sample", "case", "passenger", "transaction", "order", "loan", "invoice"}


@lru_cache(maxsize=4096)
def split_identifier(name: str) -> tuple[str, ...]:
    return tuple(map(str.lower, _WORD_PATTERN.findall(name)))


@lru_cache(maxsize=4096)
def infer_role(name: str) -> PartitionRole | None:
    """Return the role that `name` implies. `train_val` is a training set; `train_test` has no role."""
    matches = (_ROLE_WORD_PATTERN.fullmatch(word) for word in split_identifier(name))
    roles = [_ROLES_IN_PATTERN_ORDER[(match.lastindex or 1) - 1] for match in matches if match]
    if PartitionRole.TRAIN in roles:
        return None if PartitionRole.TEST in roles else PartitionRole.TRAIN
    return PartitionRole.VALIDATION if PartitionRole.VALIDATION in roles else next(iter(roles), None)


def is_explicit_training_name(name: str) -> bool:
    """Return whether `name` contains "train". `tr` can also mean a trace or a trust region."""
    return "train" in name.lower()


def infer_role_from_path(path: str) -> PartitionRole | None:
    """Return the role that the file name of `path` implies, or else that of its parent directory."""
    parts = path.rstrip("/").split("/")
    return infer_role(parts[-1]) or (
        infer_role(parts[-2]) if len(parts) > 1 and len(split_identifier(parts[-2])) == 1 else None
    )


@lru_cache(maxsize=4096)
def is_feature_name(name: str) -> bool:
    return not _FEATURE_WORDS.isdisjoint(split_identifier(name)) and not is_label_name(name)


@lru_cache(maxsize=4096)
def is_label_name(name: str) -> bool:
    return not _LABEL_WORDS.isdisjoint(split_identifier(name))


def is_future_label_name(name: str) -> bool:
    """Return whether the column `name` implies an intentional look-ahead."""
    return is_label_name(name) or not {"future", "fwd", "forward", "horizon"}.isdisjoint(
        split_identifier(name)
    )


def is_date_name(name: str) -> bool:
    """Return whether `name` denotes a point in time, and not a recurring calendar unit."""
    return is_time_name(name) and not _TIME_WORDS.isdisjoint(split_identifier(name))


def is_time_name(name: str) -> bool:
    parts = split_identifier(name)
    if not parts or not {"birth", "dob", "since", "diff", "delta"}.isdisjoint(parts):
        return False
    if not _TIME_WORDS.isdisjoint(parts) or (len(parts) > 1 and parts[-1] == "at"):
        return True
    return not _TIME_UNITS.isdisjoint(parts) and _TIME_UNITS.union(_TIME_QUALIFIERS).issuperset(parts)


def is_entity_name(name: str) -> bool:
    parts = [
        word.removesuffix("id")
        for word in split_identifier(name)
        if word not in ("id", "no", "number", "name")
    ]
    return len(parts) == 1 and parts[0] in _ENTITY_WORDS


@lru_cache(maxsize=4096)
def is_record_id_name(name: str) -> bool:
    """Return whether `name` denotes a row identifier. `store_id` is a category, so it does not."""
    parts = split_identifier(name)
    if parts in (("id",), ("uuid",), ("unnamed",), ("row", "number"), ("serial", "no")):
        return True
    return len(parts) == 2 and parts[1] == "id" and parts[0] in _RECORD_WORDS | {"patient", "customer"}


def find_coordinate_names(names: list[str]) -> list[str]:
    """Return a latitude and a longitude name from `names`, or an empty list."""
    matches = [
        [name for name in names if not axis.isdisjoint(split_identifier(name))] for axis in _COORDINATE_WORDS
    ]
    return [axis[0] for axis in matches] if all(matches) else []


def is_row_selector_name(name: str) -> bool:
    selectors = {"idx", "index", "indices", "indexes", "ind", "inds", "ix", "mask", "rows", "ids", "i"}
    return not selectors.isdisjoint(split_identifier(name))
