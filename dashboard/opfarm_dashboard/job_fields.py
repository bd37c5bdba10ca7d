"""The fields of the form for a job, and how their text becomes a `JobSpec` and back."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from opfarm_dashboard.rendering import Fields
from opfarm_models.messages.formatting import near_names
from opfarm_models.messages.jobs import MAX_LIST, JobSpec
from opfarm_models.messages.workers import Health
from opfarm_models.tables.devices import Device
from opfarm_ops.vocabulary import CaseClass, Check, DType, Verdict

_CHECKBOXES = (
    *("devices", "runtimes", "environments", "modes"),
    *("dtypes", "checks", "classes", "fail_on"),
)
_LINES = ("require", "cases", "files", "flags", "requirements", "build.indexes")
_SINGLES = (
    *("project", "branch", "commit", "committed_at", "pull_request", "baseline", "level", "seed"),
    *("priority", "wait", "large", "accuracy", "block_on", "suite", "callback"),
    *("build.commit", "build.on_base", "explore.minutes", "timing.threshold"),
)
# Each field's place in a `JobSpec`.
PATHS = {name: name for name in ("ops", *_CHECKBOXES, *_LINES, *_SINGLES)}
PATHS["requirements"] = "build.requirements"
_NAMES = {path: name for name, path in PATHS.items()}
_ONLY_BY_COMMAND = ("traces", "ops_files", "build.wheels", "accuracy")
_COMMAS = "[,，、]"


@dataclass
class JobForm:
    """All that was given is in `fields`, or has a note that says why it is not."""

    choices: dict[str, list[str]]
    given: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def fields(self) -> Fields:
        return Fields([(name, value) for name, values in self.given.items() for value in values])

    def add(self, name: str, text: str) -> None:
        if name in _CHECKBOXES:
            for word in [text] if text in self.choices[name] else re.split(_COMMAS, text):
                self._tick(name, word.strip())
        elif name in _SINGLES:
            if (earlier := self.given[name]) and earlier != [text]:
                self.notes[name].append(f"The link also had {earlier[0]}, which is left out.")
            self.given[name] = [text]
        elif name in PATHS:
            self.given[name].append(text)
        else:
            advice = near_names(name, PATHS)
            self.notes[""].append(f"The form has no field {name}, so it is left out; {advice}")

    def _tick(self, name: str, word: str) -> None:
        if len(self.given[name]) > MAX_LIST:  # It is refused already, for having too many.
            return
        value = next((c for c in self.choices[name] if c.casefold() == word.casefold()), word)
        if name == "dtypes":
            with suppress(ValueError):  # It stays as it is, and gets its error with the others.
                value = DType.parse(word).value
        if value != word:
            self.notes[name].append(f"{word} is {value}.")
        if value and value not in self.given[name]:
            self.given[name].append(value)


def read(sent: Fields, devices: Sequence[Device]) -> JobForm:
    offered = _offered(devices)
    form = JobForm(
        {
            **{name: sorted(values) for name, values in offered.items()},
            "devices": sorted({device.model for device in devices}),
            "dtypes": list(DType),
            "checks": list(Check),
            "classes": list(CaseClass),
            "fail_on": [each for each in Verdict if each not in (Verdict.PASS, Verdict.ERROR)],
        }
    )
    for name, text in sent.multi_items():
        form.add(_NAMES.get(name, name), text)
    online = _offered([device for device in devices if device.health is not Health.OFFLINE])
    for name in offered:
        for value in form.given[name]:
            if not _is_among(value, offered[name]):
                advice = 'Tick "Wait" to queue the job until one registers.'
                form.notes[name].append(f"No device for {value} is online. {advice}")
            elif not _is_among(value, online[name]):
                advice = "The job will wait until one is back."
                form.notes[name].append(f"No device for {value} is online. {advice}")
    return form


def _offered(devices: Sequence[Device]) -> dict[str, set[str]]:
    offers = [offer for device in devices for offer in device.offers]
    return {
        "devices": {name for each in devices for name in (each.kind, each.model, each.id)},
        "runtimes": {offer.runtime for offer in offers},
        "environments": {offer.environment for offer in offers},
        "modes": {mode for offer in offers for mode in offer.modes},
    }


def _is_among(value: str, names: set[str]) -> bool:
    return value.casefold() in {name.casefold() for name in names}


def spec_of(fields: Fields) -> JobSpec:
    body: dict[str, Any] = {}
    for name in fields:
        if value := _value(name, fields.getlist(name)):
            outer, _, inner = PATHS[name].rpartition(".")
            (body.setdefault(outer, {}) if outer else body)[inner] = value
    return JobSpec.model_validate(body)


def _value(name: str, texts: list[str]) -> object:
    lines = [line.strip() for text in texts for line in text.splitlines() if line.strip()]
    if name == "ops":
        return re.sub(_COMMAS, " ", " ".join(lines)).split()
    if name == "flags":
        return {flag.strip(): value for flag, _, value in (each.partition("=") for each in lines)}
    return texts[0].strip() if name in _SINGLES else lines


def fields_of(spec: JobSpec) -> tuple[Fields, list[str]]:
    """Also gives the parts of it that no form can hold."""
    body = spec.model_dump(mode="json", exclude_defaults=True, exclude={"rerun"})
    if spec.require:
        body["require"] = [str(pattern) for pattern in spec.require]
    if spec.flags:
        body["flags"] = [f"{name}={value}" for name, value in spec.flags.items()]
    if spec.timing:
        body["timing"] = spec.timing.model_dump()
    flat = dict(_flattened(body))
    left_out = [path for path in _ONLY_BY_COMMAND if isinstance(flat.get(path), list)]
    # In a form, an empty list stands for the default.
    left_out += [path for path, value in flat.items() if value == []]
    pairs = [
        (path, str(each))
        for path, value in flat.items()
        if path not in left_out
        for each in (value if isinstance(value, list) else [value])
    ]
    return Fields(pairs), left_out


def _flattened(body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in body.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", each) for inner, each in value.items())
        else:
            yield name, value
