"""The help pages, in which commands and flags stand under headings."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup


class CommandWithHeadings(TyperCommand):
    """Lists a command's own flags first, and then each group of shared flags."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                heading = getattr(parameter, "rich_help_panel", None) or f"{parameter.param_type_name.title()}s"
                sections[heading].append(row)
        _write(formatter, sections)


class GroupWithHeadings(TyperGroup):
    """Lists the commands under their headings, each with its short help in full."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for name, command in self.commands.items():
            sections[getattr(command, "rich_help_panel", None)].append((name, command.get_short_help_str(limit=200)))
        _write(formatter, sections)


def _write(formatter: Any, sections: dict[Any, list[tuple[str, str]]]) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)
