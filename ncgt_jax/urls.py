"""Database URLs, which may hold a password."""

import re

_URL = re.compile(r"\s*[A-Za-z][\w+.-]+://")
_PARAMETER = re.compile(r"(?i)((?:password|passwd|pwd)=)[^&\n]*")
# Up to the last @, as a password may hold any character. A URL with a slash too few counts.
_LOGIN = re.compile(r"(://[^:/\s]*:|^[\w+.-]{2,}:(?!//)).*@")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def without_password(text: str) -> str:
    """The text with *** for the password of any URL in it, whether before @ or as a parameter."""
    return _LOGIN.sub(r"\1***@", _PARAMETER.sub(r"\1***", text))
