"""Turns settings into a command's options, so that each is defined once."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from brood_spark.core.settings import Settings, load, parse_assignment
from brood_spark.core.settings.loading import FIELDS
from brood_spark.core.settings.usage import refuse_unused
from brood_spark.errors import InputError

_REPEATABLE = {"input", "exclude", "split_column", "methods", "segment", "entity"}
_SETTING_OF = {"history": "history.log"}  # the options whose setting has another name


def _option(name: str, kind: Any, description: str) -> inspect.Parameter:
    option = typer.Option(f"--{name.replace('_', '-')}", help=description.replace("`", ""), show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def _description(key: str) -> str:
    return FIELDS[_SETTING_OF.get(key, key)].metadata["description"]


def with_settings(required: Sequence[str] = (), optional: Sequence[str] = ()) -> Callable[[Any], Any]:
    """Returns a decorator that replaces a command's first parameter by these options, --config and --set."""
    keys = (*required, *optional)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(config: str | None, set: list[str] | None, **given: Any) -> None:
            options = {key: given.pop(key) for key in keys}
            for key in _REPEATABLE.intersection(keys) - {"input"}:
                options[key] = options[key] and ",".join(options[key])
            if "positive" in options and len(options["positive"] or ()) == 1:
                options["positive"] = options["positive"][0]
            chosen = {_SETTING_OF.get(key, key): value for key, value in options.items() if value not in (None, [])}
            assigned = dict(map(parse_assignment, set or ()))
            settings: Settings = load(config, assigned | chosen)
            refuse_unused(command.__name__, assigned)
            for key in required:
                if not getattr(settings, key):
                    raise InputError(f"--{key} is missing. Give it, or set `{key}` in the --config file.")
            command(settings, **given)

        kinds = {"overwrite": bool, "positive": list[str], **dict.fromkeys(_REPEATABLE, list[str])}
        parameters = [
            *list(inspect.signature(command).parameters.values())[1:],
            *(_option(key, kinds.get(key, str), _description(key)) for key in keys),
            _option("config", str, "A TOML file of settings; options win over it"),
            _option("set", list[str], "One setting, as section.key=value; repeatable"),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        return run

    return decorate
