"""`opfarm demo`."""

import sys
from contextlib import suppress

import typer

from opfarm_cli.embedded import embedded_farm
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_watch import Outputs, follow
from opfarm_cli.options import FarmFolder
from opfarm_cli.sockets import DEFAULT_HOST, DEFAULT_PORT, listen, until_stopped
from opfarm_cli.terminal import say
from opfarm_models.messages.jobs import JobSpec, JobView

app = typer.Typer()

TEN_OPS = [
    *("assign_value", "zeros_like", "rsqrt", "cast", "reshape"),
    *("add", "subtract", "multiply", "divide", "full"),
]
# The other modes build a program for each call. And under `to-static`, Paddle's bfloat16 `add` may
# hang, which takes two minutes to confirm.
_MODE = "eager"


@app.command()
def demo(data_dir: FarmFolder = None) -> None:
    """Start a farm here and run ten ops on Paddle. On a terminal, it then keeps serving."""
    address = (DEFAULT_HOST, _free_port())
    say(f"Starting a farm, and running ten ops on Paddle in {_MODE} mode.")
    with until_stopped(), embedded_farm(data_dir, worker_flags=[], address=address) as farm:
        client = farm.client()
        spec = JobSpec(ops=TEN_OPS, runtimes=["paddle"], modes=[_MODE])
        status = follow(client, client.send(JobView, "POST", "/jobs", spec), Outputs())
        if status is Exit.ERROR:
            raise CommandError("the job ended in an error; `opfarm doctor` may tell why")
        if status is Exit.FAILURE:
            say("These are real bugs in Paddle's CPU kernels and API, and not a broken install.")
        if sys.stdout.isatty():
            farm.serve_forever()


def _free_port() -> int:
    with suppress(CommandError), listen(DEFAULT_HOST, DEFAULT_PORT):
        return DEFAULT_PORT
    return 0
