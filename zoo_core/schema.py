"""The base of every settings model, and validation whose errors name the key and the valid choices."""

from collections.abc import Collection
from typing import Any, ClassVar, Generic, TypeVar, cast

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from zoo_core import plugins
from zoo_core.errors import UsageError
from zoo_core.interfaces import Plugin

M = TypeVar("M", bound=BaseModel)
P = TypeVar("P", bound=Plugin)


def _refuse_unknown(data: object, valid: Collection[str], noun: str) -> None:
    unknown = [key for key in data if key not in valid] if isinstance(data, dict) else []
    if unknown:
        choices = f"choose from: {', '.join(valid)}" if valid else "it takes none"
        raise ValueError(f"unknown {noun} {unknown[0]!r}; {choices}")


def _describe(error: ValidationError, *prefix: str) -> str:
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
        raise UsageError(f"{source}: {_describe(error)}") from None


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: object) -> object:
        _refuse_unknown(data, cls.model_fields, "key")
        return data


class Component(Settings, Generic[P]):
    """A plugin's name and its options, with the defaults filled in. A bare name stands for both."""

    kind: ClassVar[str]
    name: str
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, data: object) -> object:
        data = {"name": data} if isinstance(data, str) else data
        if not isinstance(data, dict) or not isinstance(data.get("name"), str):
            return data
        options = data.get("options") or {}
        try:
            plugin = plugins.load(cls.kind, data["name"])
            _refuse_unknown(options, plugin.model_fields, "option")
            return data | {"options": plugin.model_validate(options).model_dump(mode="json")}
        except ValidationError as error:
            raise ValueError(_describe(error, "options")) from None
        except UsageError as error:
            raise ValueError(str(error)) from None

    @property
    def plugin(self) -> P:
        return cast(P, plugins.load(self.kind, self.name).model_validate(self.options))
