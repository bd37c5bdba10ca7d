"""What a farm's read routes say, as data that can be compared field by field."""

import csv
import io
from xml.etree import ElementTree

from prometheus_client.parser import text_string_to_metric_families

from tests.support.api import ADMIN_TOKEN, bearer

_LISTS = ("jobs", "history", "matrix", "flaky", "devices", "kernels", "known-failures", "tokens")
_OF_A_PROJECT = ("", "/triggers", "/cases", "/traces")
_OF_A_JOB = ("", "/results", "/gaps", "/causes", "/kernels", "/report.xml", "/report.csv")
# Only these kinds of job have anything there.
_OF_A_KIND = {"timing": "/jobs/{}/timings", "bisection": "/bisections/{}"}


def read_paths(api):
    """Every read route whose reply comes from the database, less the Markdown, which is prose."""
    paths = [f"/{name}" for name in (*_LISTS, "projects")]
    for project in api.items("/projects"):
        paths += [f"/projects/{project['name']}{part}" for part in _OF_A_PROJECT]
    paths.append("/timings?project=timed")
    for kind, path in _OF_A_KIND.items():
        paths += [path.format(job["id"]) for job in api.items("/jobs", kind=kind)]
    for job in api.items("/jobs"):
        paths += [f"/jobs/{job['id']}{part}" for part in _OF_A_JOB]
        if api.items(traces := f"/jobs/{job['id']}/traces"):
            paths.append(traces)
        if job["build"]:
            paths.append(f"/builds/{job['build']}")
        if job["pull_request"] and job["state"] == "done":
            comparison = f"/jobs/{job['id']}/compare/{job['id'] - 1}"
            paths += [comparison, f"{comparison}/cells"]
        for result in api.results(job["id"]):
            paths += _paths_of(api, result)
    return ["/metrics", *(f"/api/v1{path}" for path in dict.fromkeys(paths))]


def _paths_of(api, result):
    yield f"/results/{result['id']}/cases"
    if result["failures"]:
        yield f"/results/{result['id']}"
        yield f"/cells/{result['cell']}"
    for failure in result["failures"]:
        path = f"/failures/{failure['id']}"
        yield path
        if api.get(path)["script"]:
            yield f"{path}/script"


def read(api, path):
    reply = api.http.get(path, headers=bearer(ADMIN_TOKEN))
    assert reply.status_code == 200, f"{path}: {reply.status_code} {reply.text}"
    if path == "/metrics":
        families = text_string_to_metric_families(reply.text)
        return {
            f"{sample.name}{sorted(sample.labels.items())}": sample.value
            for family in families
            for sample in family.samples
        }
    if path.endswith(".csv"):
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))
    if path.endswith(".xml"):
        return _element(ElementTree.fromstring(reply.content))
    return reply.text if path.endswith("/script") else reply.json()


def _element(element):
    """A property goes by its name, so that a new one is a new field."""
    fields = {**element.attrib, "text": (element.text or "").strip()}
    for child in element:
        if child.tag == "property":
            fields[f"property {child.get('name')}"] = child.get("value")
        elif child.tag == "system-out":  # 0.1.0 gave these as properties, against the schema.
            pairs = (line.partition("=") for line in child.text.splitlines())
            fields["<properties>"] = [{"text": "", **{f"property {n}": v for n, _, v in pairs}}]
        else:
            fields.setdefault(f"<{child.tag}>", []).append(_element(child))
    return fields


def changes(old, new, where):
    """Each value of `old` that `new` lacks or has changed. `new` may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, value in old.items():
            if name in new:
                yield from changes(value, new[name], f"{where} {name}")
            else:
                yield f"{where} {name}: is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from changes(*pair, f"{where} [{index}]")
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield f"{where}: was {old!r}, is {new!r}"
