"""Every command and option, from the texts that `--help` prints."""

from collections import defaultdict
from collections.abc import Iterator

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

from opfarm_cli.main import COMMANDS, app_of


def describe() -> Iterator[str]:
    # Many commands share options. The first to have one describes it, and the others point there.
    described_by: dict[str, str] = {}
    for name, command in all_commands():
        own, shared = [], defaultdict(list)
        for option in options_of(command):
            line = _describe_option(option)
            if (first := described_by.setdefault(line, name)) == name:
                own.append(line)
            else:
                shared[first].append(f"`{option.opts[0]}`")
        yield f"### `{' '.join(['opfarm', name, *_arguments(command)])}`\n"
        yield f"{command.help}\n"
        own += [f"- As for `{first}`: {', '.join(flags)}." for first, flags in shared.items()]
        if own:
            yield "\n".join([*own, ""])


def all_commands() -> Iterator[tuple[str, TyperCommand]]:
    for name in COMMANDS:
        command = typer.main.get_command(app_of(name))
        members = command.commands if isinstance(command, TyperGroup) else {"": command}
        for word, member in members.items():
            assert isinstance(member, TyperCommand)
            yield f"{name} {word}".strip(), member


def options_of(command: TyperCommand) -> list[TyperOption]:
    return [each for each in command.params if isinstance(each, TyperOption) and not each.hidden]


def _arguments(command: TyperCommand) -> Iterator[str]:
    for each in command.params:
        if isinstance(each, TyperArgument) and not each.hidden:
            word = each.metavar or str(each.name).upper()
            yield word if each.required else f"[{word}]"


def _describe_option(option: TyperOption) -> str:
    flags = "/".join([*option.opts, *option.secondary_opts])
    value = "" if option.is_flag else f"={option.metavar or 'VALUE'}{'...' * option.multiple}"
    has_default = option.default not in (None, "") and not option.is_flag
    notes = [
        *["Required."] * option.required,
        *[f"Default: {option.default}."] * has_default,
        *[f"Variable: `{option.envvar}`."] * bool(option.envvar),
    ]
    return " ".join([f"- `{flags}{value}`: {option.help}", *notes])
