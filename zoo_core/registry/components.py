"""A plugin as a pipeline's settings name it, with its options."""

from typing import Any, ClassVar, Generic, TypeVar, cast

from pydantic import Field, ValidationError, model_validator

from zoo_core.base.errors import UsageError
from zoo_core.base.settings import Settings, describe_problems, refuse_unknown
from zoo_core.interfaces.plugin import Plugin
from zoo_core.registry import plugins

P = TypeVar("P", bound=Plugin)


class Component(Settings, Generic[P]):
    """A plugin's name and its options, with the defaults filled in. A bare name means default options."""

    kind: ClassVar[str]
    name: str
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _resolve(cls, data: object) -> object:
        data = {"name": data} if isinstance(data, str) else data
        if not isinstance(data, dict) or not isinstance(data.get("name"), str):
            return data
        options = data.get("options") or {}
        try:
            plugin = plugins.load(cls.kind, data["name"])
            refuse_unknown(options, plugin.model_fields, "option")
            return data | {"options": plugin.model_validate(options).model_dump(mode="json")}
        except ValidationError as error:
            raise ValueError(describe_problems(error, "options")) from None
        except UsageError as error:
            raise ValueError(str(error)) from None

    @property
    def plugin(self) -> P:
        return cast(P, plugins.load(self.kind, self.name).model_validate(self.options))
