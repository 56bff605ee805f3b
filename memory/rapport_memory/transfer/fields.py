"""The kinds of field that the formats share, and checking a value against its model."""

from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError

from rapport_memory.errors import RapportError
from rapport_memory.refs import AccountRef
from rapport_memory.text import clean
from rapport_memory.transfer.json_stream import BadLine
from rapport_memory.transfer.limits import FACT_CHARACTERS, NAME_CHARACTERS, TEXT_CHARACTERS

Model = TypeVar("Model", bound=BaseModel)

EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)  # before it, a "time" is a year or a count misread


def _text(value: object) -> object:
    return clean(value) if isinstance(value, str) else value


def _name(value: object) -> object:
    return str(value) if type(value) is int else _text(value)


def _timestamp(time: datetime) -> datetime:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    if time < EARLIEST:
        raise ValueError("should be after 1970")
    return time


Text = Annotated[str, Field(max_length=TEXT_CHARACTERS), BeforeValidator(_text)]
FactText = Annotated[str, Field(min_length=1, max_length=FACT_CHARACTERS), BeforeValidator(_text)]
Key = Annotated[str, Field(max_length=NAME_CHARACTERS), BeforeValidator(_name)]
Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARACTERS), BeforeValidator(_name)]
Timestamp = Annotated[datetime, AfterValidator(_timestamp)]
OptionalName = Annotated[Name | None, BeforeValidator(lambda name: name or None)]
OptionalTime = Annotated[Timestamp | None, BeforeValidator(lambda time: time or None)]


def validated(model: type[Model], line: int, value: Any) -> Model:
    """Validate a value, or name its line and field. The error quotes nothing from the file."""
    if isinstance(value, BadLine):
        raise value
    if not isinstance(value, dict):
        raise BadLine(line, "it is not a JSON object; write one object on each line")
    try:
        return model.model_validate(value)
    except ValidationError as invalid:
        error = invalid.errors()[0]
    name = str(error["loc"][0])
    if error["type"] == "missing" and len(error["loc"]) == 1:
        raise BadLine(line, f'"{name}" is missing; add it')
    if error["type"] == "string_too_long":
        most = error["ctx"]["max_length"]
        raise BadLine(line, f'"{name}" is longer than {most:,} characters; shorten it')
    if error["type"].startswith("datetime"):
        raise BadLine(line, f'"{name}" is not a time; write it like 2024-03-01T09:30:00Z')
    if error["type"].startswith("uuid"):
        raise BadLine(line, f'"{name}" is not a UUID; export the file again')
    fault = error["msg"].removeprefix("Value error, ")
    raise BadLine(line, f'"{name}" is wrong ({fault[0].lower()}{fault[1:]})')


def account_ref(line: int, name: str) -> AccountRef:
    try:
        return AccountRef.parse(name)
    except RapportError:
        raise BadLine(line, "the author is not a name, slack:TEAM:USER or discord:USER") from None
