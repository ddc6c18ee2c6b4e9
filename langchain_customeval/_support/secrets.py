"""Keeping keys out of messages that are logged, traced or stored.

Masking too much has a cost as well: a row whose tool arguments were masked cannot be graded again.
So where a name alone does not say that a value is a secret, the value must also look like one.
"""

import json
import os
import re
from collections.abc import Callable
from copy import copy
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote

from ahocorasick_rs import AhoCorasick

MASK = "[redacted]"
# Shorter values, such as the "EMPTY" that local servers take, are words and not secrets.
_MIN_SECRET_LENGTH = 8
_PASSPHRASE_LENGTH = 16
"""From this length on, the value of a `*_KEY` variable is a passphrase rather than a name."""

_SECRET_NAME = re.compile(
    r"(?:API[_-]?KEY|PASSWORD|(?:^|_)(?:TOKEN|SECRET|(?:SECRET|ACCESS|PRIVATE)_KEY))$",
    re.IGNORECASE,
)
_PASSWORD_NAME = re.compile(r"(?:PASSWD|PASSPHRASE|_PASS|_PWD)$", re.IGNORECASE)
_MENTIONS_A_SECRET = re.compile(
    r"(?:KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|(?:^|_)(?:AUTH|PAT))S?\d*(?:_|$)", re.IGNORECASE
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:FILE|PATH|DIR|SOCK|UR[LI]|ENDPOINT|HOST|DOMAIN|REGION|NAME|PREFIX|HEADER|TYPE|VERSION"
    r"|MODEL|ENCODING)$",
    re.IGNORECASE,
)
_KEY_NAME = re.compile(r"(?:KEY|SECRET|TOKEN)(?:_?\d+)?$", re.IGNORECASE)
_KEY_OF_DATA = re.compile(
    r"(?:SORT|PARTITION|PRIMARY|FOREIGN|RANGE|HASH|SHARD|INDEX|ROW|GROUP|ORDER|JOIN|LOOKUP|CACHE"
    r"|ROUTING|OBJECT|S3|INPUT|OUTPUT|MEMORY|TEXT|CONTENT|METADATA|ID)_?KEY",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"password|postgres|change[-_]?me|not[-_ ]?(?:needed|required|used|set)|placeholder|anything"
    r"|undefined|disabled|lm-studio|<.*>|\[.*\]",
    re.IGNORECASE,
)
# Such as "created", "userId", "HTTP", "utf8" and "2024". Keys mix cases and digits more freely.
_WORD = re.compile(r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{1,15}){0,3}|[A-Z]{1,12})\d{0,3}|\d{0,10}")
_BETWEEN_WORDS = re.compile(r"[\s_.,:/\\~#-]+")
_CREDENTIAL_FIELD = re.compile(
    r"(?:(?:api|secret|private|access|subscription)[_-]?keys?|secret"
    r"|(?:^|\.)(?:proxy[_-])?authorization"
    r"|(?:access|refresh|auth|api|session|bearer|(?:^|[_-])id)[_-]?token)$",
    re.IGNORECASE,
)
_PASSWORD_FIELD = re.compile(r"pass(?:word|wd|phrase)$", re.IGNORECASE)
# These may as well hold a word or a place in a list, so the value must look random.
_AMBIGUOUS_FIELD = re.compile(
    r"^(?!.*(?:page|next|cursor|continuation)).*(?:token|credentials?|cookie)$", re.IGNORECASE
)

_KEY_SHAPES = re.compile(
    # A digit or a star tells a key from a name such as hf_hub_download.
    r"\b(?:sk|lsv2|gsk|xai)[-_](?=[\w-]{0,200}[\d*])[\w*-]{8,}"
    r"|\bhf_[A-Za-z0-9]{20,}"
    r"|\bAIza[\w-]{20,}"
    r"|\bgh[pousr]_[A-Za-z0-9]{20,}|\bgithub_pat_\w{20,}"
    r"|\bA[KS]IA[A-Z0-9]{16}\b"
    r"|\b(?:xox[a-z]|xapp)-[\w-]{10,}"
    r"|\beyJ[\w-]{8,}+\.[\w-]++\.[\w-]+"
    r"|(?<=Bearer )(?![a-z]+\b(?![.~+/=-]\w))[\w.~+/=-]{8,}"
    r"|(?<=API key provided: )[^\s'\"]+"
    r"|(?<=PRIVATE KEY-----)(?:[\s\\]*+[\w+/=]{16,}+)++[\s\\\w+/=]*+"
)
# Every shape above holds one of these, and looking for them is many times as fast.
_HINTS = (
    *("sk-", "sk_", "lsv2", "xai", "hf_", "AIza", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_"),
    *("AKIA", "ASIA", "xox", "xapp", "eyJ", "Bearer ", "API key", "PRIVATE KEY"),
)

# How the name of each field above ends.
_FIELD_HINTS = ("key", "token", "secret", "pass", "authorization", "credential", "cookie")
_ANY_HINT = AhoCorasick([*map(str.lower, _HINTS), *_FIELD_HINTS, "=", "://"])
# Those fields inside a text: JSON, perhaps with its quotes escaped, a `repr`, or a setting.
_FIELD_IN_TEXT = re.compile(
    rf"(?P<name>{'|'.join(_FIELD_HINTS)})(?:s|word|wd|phrase)?(?P<after>)\\{{0,3}}[\"']? ?[:=] ?"
    r"""(?:(?P<quote>\\{0,3}["'])(?P<quoted>.*?)(?=(?<!\\)(?P=quote)|$)"""
    r"|(?P<bare>(?=[^\s\d]{0,200}\d)[\w+/=.~!@#%^*-]{8,}+)(?![(\[]))",
    re.IGNORECASE | re.MULTILINE,
)
_END_OF_NAME = re.compile(r"[\w-]*$")
_CUT_WORD = re.compile(r"(?<![^\s…])[^\s…]{8,}+(?=…)")
_LONGEST_NAME = 60
_MOST_SECRETS = 1000
"""In a table of thousands of passwords each is masked, but is not looked for everywhere else."""

_URL_USER = re.compile(
    r"://(?:"
    # A user and a password, which people do not always escape. Digits alone there are a port.
    r"[^\s/:\[\"<>]{0,256}+:(?![/\\]|\d++[/?#,;')\\])[^\s@\"<>]{1,2000}+(?:@[^\s/@\"'<>?,]*+)*"
    # A token in the place of the user.
    r"|(?=[\w-]{0,256}\d)[\w-]{20,}+"
    r")(?=@)"
)
# The semicolon is for "&amp;" and for connection strings.
_URL_PARAMETER = re.compile(r"[?&;#]([\w.-]{3,40}+)=([^\s?&;#'\"<>\\)\]}]++)")
_SECRET_PARAMETER = re.compile(
    r"(?:(?:access|refresh|auth|api|private|security|session|bearer|sas|(?:^|[_-])id)[_-]?token"
    r"|(?:api|access|secret|private|subscription|account|auth)[_-]?key(?:[_-]?id)?"
    r"|secret|password|passwd|signature|credential|^pwd|^sig|^jwt)$",
    re.IGNORECASE,
)
# These are just as often a field's name or a product's code. Each has its shortest secret.
_AMBIGUOUS_PARAMETERS = {"key": 6, "token": 6, "auth": 6, "appid": 20, "code": 20}
_remembered: set[str] = set()


def remember_secret(secret: str | None) -> None:
    """Have `redact` mask this value from now on, whatever its shape."""
    if secret and len(secret) >= _MIN_SECRET_LENGTH:
        _remembered.add(secret)


def is_secret_name(name: str) -> bool:
    """Whether the name alone says that a variable holds a key, a token or a password."""
    return bool(_SECRET_NAME.search(name))


def _is_words(value: str) -> bool:
    """Whether it is made of ordinary words and numbers, as a random key is not."""
    return all(map(_WORD.fullmatch, _BETWEEN_WORDS.split(value)))


@lru_cache(maxsize=4096)
def _may_hold_a_secret(name: str) -> bool:
    is_mentioned = _MENTIONS_A_SECRET.search(name) or _PASSWORD_NAME.search(name)
    return is_secret_name(name) or bool(is_mentioned and not _ABOUT_A_SECRET.search(name))


def _is_secret(name: str, value: str) -> bool:
    """Judge the value of an environment variable whose name may be that of a secret."""
    if len(value) < _MIN_SECRET_LENGTH or _PLACEHOLDER.fullmatch(value):
        return False
    if is_secret_name(name) or _PASSWORD_NAME.search(name):
        return True
    if os.path.isabs(value) and os.path.exists(value):  # where the key is kept
        return False
    if not _is_words(value):
        return True
    is_key = _KEY_NAME.search(name) and not _KEY_OF_DATA.search(name)
    return bool(is_key) and len(value) >= _PASSPHRASE_LENGTH


@lru_cache(maxsize=1024)
def _secrets_in(name: str, value: str) -> frozenset[str]:
    # It may list several keys, of which an error names one.
    listed = [part for part in value.split(",") if not _is_words(part)]
    found: set[str] = set()
    for secret in map(str.strip, (value, *listed)):
        if _is_secret(name, secret):
            found |= _spellings(secret)
    return frozenset(found)


def _spellings(secret: str) -> set[str]:
    """Also as a URL, JSON, an exception's `repr` and a check that ignores case spell it."""
    in_url = quote(secret, safe="", errors="replace")
    found = {secret, secret.casefold(), in_url, in_url.replace("%2F", "/")}
    for escaped in (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)):
        inner = escaped[1:-1]
        found |= {inner, json.dumps(inner)[1:-1], repr(inner)[1:-1]}
    return found


def _is_secret_parameter(name: str, value: str) -> bool:
    if value.startswith(("[", "{", "$")):  # masked already, or a template's variable
        return False
    shortest = _AMBIGUOUS_PARAMETERS.get(name.lower())
    if shortest is None:
        return bool(_SECRET_PARAMETER.search(name))
    is_name = len(value) < _PASSPHRASE_LENGTH and not any(map(str.isdigit, value))
    return len(value) >= shortest and not (is_name and _is_words(value))


def _is_random(value: str) -> bool:
    return len(value) >= _PASSPHRASE_LENGTH and not _is_words(value)


@lru_cache(maxsize=4096)
def _secret_test(field: str) -> Callable[[str], bool] | None:
    """What tells whether a value in this field is a secret. None for an ordinary field."""
    if _CREDENTIAL_FIELD.search(field) or _PASSWORD_FIELD.search(field):
        return bool
    return _is_random if _AMBIGUOUS_FIELD.search(field) else None


class Redactor:
    """Masks the secrets known when it was made, and those that it has since met in a field.

    Reading the environment is the slow part, so make one and take a copy `for_row`.
    """

    def __init__(self) -> None:
        self._secrets: list[str] = []
        self._own_text: Callable[[], str] = str
        self._mask = MASK
        secrets = set(_remembered)
        for name in filter(_may_hold_a_secret, os.environ):
            secrets |= _secrets_in(name, os.environ.get(name, ""))
        self._add(secrets)

    @property
    def known(self) -> int:
        """A count that grows as it meets secrets, which may stand in what it has masked before."""
        return len(self._secrets)

    def for_row(self) -> "Redactor":
        """A copy that keeps to itself what it meets."""
        twin = copy(self)
        twin._secrets = list(self._secrets)
        return twin

    def keeping(self, own_text: Callable[[], str]) -> "Redactor":
        """The same one, but it leaves a secret that is in this text, which is read on demand."""
        twin = copy(self)
        twin._own_text = cache(own_text)
        return twin

    def marking(self, mask: str) -> "Redactor":
        """The same one, but it puts this in a secret's place."""
        twin = copy(self)
        twin._mask = mask
        return twin

    def may_mask(self, data: bytes) -> bool:
        """A quick look at some JSON. False means that `json` would change nothing."""
        text = data.decode(errors="replace")
        if _ANY_HINT.find_matches_as_indexes(text.lower()):
            return True
        return any(secret[:_MIN_SECRET_LENGTH] in text for secret in self._secrets)  # it may be cut

    def text(self, text: str) -> str:
        """Mask a text. A quick search for a substring comes before each slow pattern."""
        if len(text) < _MIN_SECRET_LENGTH:
            return text
        if "=" in text:
            text = _URL_PARAMETER.sub(self._masked_parameter, text)
        if (":" in text or "=" in text) and any(map(text.lower().__contains__, _FIELD_HINTS)):
            text = _FIELD_IN_TEXT.sub(self._masked_field, text)
        for secret in self._secrets:
            if secret in text:
                text = text.replace(secret, self._masked(secret))
        if "…" in text:
            text = _CUT_WORD.sub(self._masked_start, text)
        if "@" in text and "://" in text:
            text = _URL_USER.sub(lambda found: f"://{self._masked(found[0][3:])}", text)
        if any(map(text.__contains__, _HINTS)):
            text = _KEY_SHAPES.sub(lambda found: self._masked(found[0]), text)
        return text

    def json(self, value: Any) -> Any:
        """A copy of plain JSON with its strings masked, and what is in a field for a secret."""
        known = self.known
        masked = self._json(value)
        return masked if self.known == known else self._json(masked)

    def _json(self, value: Any, field: str = "") -> Any:
        if isinstance(value, dict):
            return {self._name(name): self._json(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._json(item, field) for item in value]
        if type(value) not in (str, int):
            return value
        if (is_secret := _secret_test(field)) and is_secret(text := str(value)):
            self._learn(field, text)
            return value if self._masked(text) == text else self._mask
        return self.text(value) if isinstance(value, str) else value

    def _name(self, name: str) -> str:
        return name if len(name) < _PASSPHRASE_LENGTH else self.text(name)

    def _masked(self, secret: str) -> str:
        return secret if secret in self._own_text() else self._mask

    def _masked_start(self, found: re.Match[str]) -> str:
        """A reason that quotes a long value cuts it short, perhaps inside a secret."""
        word = found[0]
        for secret in self._secrets:
            start = word.find(secret[:_MIN_SECRET_LENGTH])
            if start >= 0 and secret.startswith(word[start:]):
                return word[:start] + self._masked(word[start:])
        return word

    def _masked_parameter(self, found: re.Match[str]) -> str:
        name, value = found.groups()
        if not _is_secret_parameter(name, value):
            return found[0]
        return found[0].removesuffix(value) + self._masked(value)

    def _masked_field(self, found: re.Match[str]) -> str:
        value = found["quoted"] or found["bare"] or ""
        before = found[0].removesuffix(value)
        end = found.start("after")
        name = _END_OF_NAME.findall(found.string[max(0, end - _LONGEST_NAME) : end])[0]
        is_secret = _secret_test(name)
        is_example = _PLACEHOLDER.fullmatch(value) or value.startswith(("{", "$"))
        # In running text, plain words are such as "YOUR_API_KEY".
        is_words = _is_words(value) and not _PASSWORD_FIELD.search(name)
        if not (is_secret and is_secret(value)) or is_example or is_words:
            return before + _FIELD_IN_TEXT.sub(self._masked_field, value)
        self._learn(name, value)
        return before + self._masked(value)

    def _learn(self, field: str, value: str) -> None:
        """An application goes on to use a secret under other names, and in sentences."""
        is_words = _is_words(value) and not _PASSWORD_FIELD.search(field)
        if len(value) >= _MIN_SECRET_LENGTH and not (is_words or _PLACEHOLDER.fullmatch(value)):
            self._add(_spellings(value))

    def _add(self, secrets: set[str]) -> None:
        if len(self._secrets) < _MOST_SECRETS and (new := secrets.difference(self._secrets)):
            self._secrets += new
            self._secrets.sort(key=len, reverse=True)  # as one secret may be the start of another


def redact(text: str) -> str:
    """Mask remembered keys, keys in the environment and in URLs, and anything shaped like a key."""
    return Redactor().text(text)
