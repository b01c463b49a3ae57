"""The HTML pages are Jinja2 templates in `assets/`. All text that reaches them is escaped."""

from functools import cache
from typing import Any

import jinja2


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {}  # or it would sort the structures by name
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
