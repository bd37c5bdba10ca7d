"""The `opfarm` command. Only the module of the command that is run gets imported."""

import gc
import os
import sys
import traceback
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from pydantic import ValidationError

from opfarm_cli import streams
from opfarm_cli.exits import CommandError, Exit
from opfarm_models.messages.formatting import field_error
from opfarm_workers.errors import SetupError

# name: (its module in `commands`, its line in the help)
COMMANDS = {
    "run": ("run", "Test ops, and show what failed."),
    "explore": ("explore", "Search for failures that the regular cases miss."),
    "trace": ("trace", "Record the op calls of a program as cases."),
    "time": ("time", "Time kernels, and refuse a slowdown."),
    "repro": ("repro", "Print the script that reproduces a failure."),
    "bisect": ("bisect", "Find the commit that caused a failure."),
    "job": ("job", "List, show, cancel, rerun or approve jobs."),
    "matrix": ("matrix", "Show the latest verdicts, by op and dtype."),
    "history": ("history", "Show an op's results or times over time."),
    "import": ("imports", "Add JUnit XML from other runs to the history."),
    "known": ("known", "Keep the list of known failures."),
    "ops": ("ops", "List the catalog, and the kernels that it does not cover."),
    "cases": ("cases", "List the ids of an op's cases."),
    "demo": ("demo", "Start a farm here and run ten ops on Paddle."),
    "up": ("up", "Run a whole farm on this machine."),
    "server": ("server", "Run the API and the dashboard of a farm."),
    "worker": ("worker", "Serve this host's devices to a farm."),
    "doctor": ("doctor", "Tell what this host can run, and how to fix the rest."),
    "device": ("device", "List, drain, resume or forget devices."),
    "project": ("project", "Show or change a project's settings and kept cases."),
    "backup": ("backup", "Back up a farm, or restore it."),
    "token": ("token", "Create, list or revoke tokens."),
}
_TYPER_INTERRUPTED = 130


def main() -> None:
    streams.harden()
    try:
        _prepare_variables()
        _dispatch(sys.argv[1:])
    except CommandError as error:
        _stop(str(error), error.status)
    except SetupError as error:
        _stop(str(error), Exit.USAGE)
    except KeyboardInterrupt:
        _stop("interrupted")
    except SystemExit as end:
        if end.code == _TYPER_INTERRUPTED:
            _stop("interrupted")
        raise
    except ValidationError as error:
        problems = (field_error(problem) for problem in error.errors())
        _stop("; ".join(f"{p.field}: {p.message}".lstrip(": ") for p in problems), Exit.USAGE)
    except ModuleNotFoundError as error:
        _stop(_why_missing(error.name or str(error)))
    except OSError as error:
        _stop(str(error))
    except Exception:  # Python's own status, 1, would tell CI that a kernel had failed.
        _stop(f"unexpected error\n{traceback.format_exc()}")


def _prepare_variables() -> None:
    if env_file := os.environ.pop("OPFARM_ENV_FILE", "").strip():
        from opfarm_cli.settings_files import read_env_file

        if not (path := Path(env_file).expanduser()).exists():
            raise CommandError(f"OPFARM_ENV_FILE: there is no file {env_file}", Exit.USAGE)
        for name, value in read_env_file(path).items():
            try:
                os.environ[name] = os.environ.get(name) or value
            except ValueError:  # Its own message would show part of the value.
                problem = "has a NUL, or a character that this locale lacks; try LC_ALL=C.UTF-8"
                raise CommandError(f"{env_file}: {name} {problem}", Exit.USAGE) from None
    # A shell that reads an env file saved on Windows leaves a carriage return on each value.
    for name, value in os.environ.items():
        if value != (tidy := value.strip() if name.startswith("OPFARM_") else value.rstrip("\r")):
            os.environ[name] = tidy


def _why_missing(module: str) -> str:
    if module.startswith("numpy."):  # CANN needs numpy 1, so Ascend hosts have it.
        return (
            f"opfarm needs numpy 2, and its environment has {version('numpy')}; install opfarm in "
            "an environment of its own, and name the framework's in OPFARM_PYTHON"
        )
    return f"{module} is missing; install opfarm with its extras, as opfarm[all]"


def app_of(command: str) -> typer.Typer:
    app: typer.Typer = import_module(f"opfarm_cli.commands.{COMMANDS[command][0]}").app
    app._add_completion = False
    return app


def _dispatch(arguments: list[str]) -> None:
    if arguments and arguments[0] in COMMANDS:
        name, *arguments = arguments
        gc.disable()  # Collecting what the imports make, now and at exit, is a fifth of a start.
        app = app_of(name)
        gc.freeze()
        gc.enable()
        _call(app, arguments, f"opfarm {name}")
    else:
        _call(_overview(), arguments, "opfarm")


def _call(app: typer.Typer, arguments: list[str], name: str) -> None:
    typer.main.get_command(app)(arguments, prog_name=name, help_option_names=["-h", "--help"])


def _overview() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False)

    @app.callback(invoke_without_command=True)
    def opfarm(
        show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    ) -> None:
        """A test farm for deep-learning operator kernels."""
        if show_version:
            print(f"opfarm {version('opfarm')}")

    for name, (_, summary) in COMMANDS.items():
        app.command(name, help=summary)(lambda: None)
    return app


def _stop(message: str, status: int = Exit.ERROR) -> NoReturn:
    print(f"opfarm: {message}", file=sys.stderr)
    sys.exit(status)
