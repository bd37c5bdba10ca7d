"""What a scripted device answers when it is asked to list a job's own ops."""


def report_ops(device, lease, names, digest=""):
    found = {"digest": digest, "ops": [_outline(name) for name in names]}
    body = {"token": lease["token"], "versions": {}, "own_ops": found}
    device.post(f"/shards/{lease['shard']}/report", body)


def _outline(name):
    return {
        "name": name,
        "aliases": [],
        "dtypes": ["float32"],
        "variants": [],
        "gradient_dtypes": [],
        "runtimes": ["paddle"],
        "has_legacy_call": False,
        "old_ir": False,
        "elementwise": True,
    }
