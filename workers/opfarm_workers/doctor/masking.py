"""Taking secrets out of what `doctor` shows, since people paste it into bug reports."""

import os
import re
from urllib.parse import unquote

from opfarm_workers.logs import HIDDEN, without_credentials, without_secrets
from opfarm_workers.runners import runner_environment

_SHORTEST = 6  # Masking a value such as "1" would garble every text.
_SECRET_NAME = re.compile(r"(?i)TOKEN|SECRET|PASS|CREDENTIAL|COOKIE|KEY|AUTH|JWT|DSN|PAT(?!H)")
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)(\S+)(?=@)")
_SECRET_FORMS = re.compile(
    r"((?i:(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|private)[_-]?key)"
    r"['\"]? ?[=:] ?|authorization['\"]?: ['\"]?\w+ |\bbearer ))(?:'[^'\n]*'|\"[^\"\n]*\"|[^\s&]+)"
    r"|\b(?:opfarm_[\w-]{43}|(?:gh[oprsu]_|github_pat_|glpat-)[\w-]{16,})"
)


def masked(text: str) -> str:
    text = without_secrets(text, _known_secrets())
    text = without_credentials(_URL_PASSWORD.sub(rf"\1{HIDDEN}", text))
    return _SECRET_FORMS.sub(rf"\1{HIDDEN}", text)


def _known_secrets() -> set[str]:
    """Of what is kept from runners, the secrets themselves: not a user's name or a whole URL."""
    secrets = set()
    for name in os.environ.keys() - runner_environment().keys():
        value = os.environ[name]
        if passwords := [password for _, password in _URL_PASSWORD.findall(value)]:
            secrets |= {*passwords, *map(unquote, passwords)}
        elif _SECRET_NAME.search(name):
            secrets |= {value.strip(), *value.splitlines()}
    return {secret for secret in secrets if len(secret) >= _SHORTEST}
