"""The base of every settings model, and validation whose errors name the key and the valid choices."""

from collections.abc import Collection
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from zoo_core.base.errors import UsageError

M = TypeVar("M", bound=BaseModel)


def refuse_unknown(data: object, valid: Collection[str], noun: str) -> None:
    unknown = [key for key in data if key not in valid] if isinstance(data, dict) else []
    if unknown:
        choices = f"choose from: {', '.join(valid)}" if valid else "it takes none"
        raise ValueError(f"unknown {noun} {unknown[0]!r}; {choices}")


def describe_problems(error: ValidationError, *prefix: str) -> str:
    problems = []
    for problem in error.errors():
        key = ".".join(map(str, (*prefix, *problem["loc"])))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] not in ("value_error", "missing"):
            message += f", not {problem['input']!r}"
        problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems)


def validate(model: type[M], data: object, source: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise UsageError(f"{source}: {describe_problems(error)}") from None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object) -> object:
        refuse_unknown(data, cls.model_fields, "key")
        return data
