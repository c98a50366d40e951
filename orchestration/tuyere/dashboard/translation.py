"""The language of the current request, and its gettext catalog in locale/."""

import io
from contextvars import ContextVar
from functools import cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from typing import Literal

type Language = Literal["en", "zh"]
LANGUAGE = ContextVar[Language]("language", default="en")


@cache
def _load_translations(language: Language) -> NullTranslations:
    if language == "en":
        return NullTranslations()
    from babel.messages.mofile import write_mo
    from babel.messages.pofile import read_po

    compiled = io.BytesIO()
    with (files(__package__) / "locale" / f"{language}.po").open("rb") as source:
        write_mo(compiled, read_po(source))
    return GNUTranslations(io.BytesIO(compiled.getvalue()))


def gettext(message: str) -> str:
    """Return the translation of `message`, or `message` itself if there is none."""
    # A catalog keeps its own header under the empty message.
    return message and _load_translations(LANGUAGE.get()).gettext(message)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _load_translations(LANGUAGE.get()).ngettext(singular, plural, count)


def pgettext(context: str, message: str) -> str:
    return _load_translations(LANGUAGE.get()).pgettext(context, message)


def N_(message: str) -> str:
    """Mark `message` for extraction. It is translated where it is displayed."""
    return message


def negotiate_language(accept_language: str) -> Language:
    """Return the browser's first preference, or English if the page does not have it."""
    return "zh" if accept_language.lower().startswith("zh") else "en"
