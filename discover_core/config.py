"""The one way in which settings, options and the pipeline's config are checked: as pydantic models."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from discover_core.errors import DiscoverError

Weight = Annotated[float, Field(ge=0, le=10)]
"""The factor of a score's term. 0 switches the term off."""
Fraction = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1)]
Checked = TypeVar("Checked", bound=BaseModel)


class Settings(BaseModel):
    """Values that cannot change, and that refuse a key which is not theirs."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


def checked(kind: type[Checked], values: Mapping[str, object], prefix: str = "") -> Checked:
    """`values` as a model of this kind, or a DiscoverError that starts with `prefix` and names the faulty key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    field = kind.model_fields.get(key)
    causes = {"extra_forbidden": "unknown key", "missing": "this key is required", "value_error": fault["msg"]}
    cause = causes.get(fault["type"], f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}")
    hint = f". {field.description}" if field and field.description else ""
    raise DiscoverError(f"{prefix}{key}{': ' * bool(key)}{cause.removeprefix('Value error, ')}{hint}")
