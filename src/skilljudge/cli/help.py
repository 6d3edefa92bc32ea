"""A command's help, with its flags grouped by the job that they do."""

from typing import Any

from typer.core import TyperCommand

Row = tuple[str, str]

EVERYDAY = "Everyday"

# In the order in which they are shown. A flag that is not named here is the command's own, and so an everyday one.
GROUPS = {
    EVERYDAY: "--agent --judge --baseline --against --trials --changed --dry-run --verbose",
    "Comparing further": "--variant --ablate --prefer --until-settled --max-trials",
    "Grading": "--tiers --votes --batch --strict --stop-early --fail-under",
    "Limits": "--max-cost --timeout --idle-timeout --max-turns",
    "Carrying on from an earlier run": "--out --regrade --retry-errors --cache",
    "Where the suite is": "--scenarios --skills --baselines",
    "Where trials run": "--sandbox --live --record --jobs --executor",
    "Task folders": "--dataset --task-manifest --rootfs",
    "Other": "--json --help",
}
_LONGEST_PLAIN_LIST = 16


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, flags = [], {}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if row and parameter.param_type_name == "argument":
                arguments.append((parameter.metavar or row[0], row[1]))  # without its Python type
            elif row:
                flags[max(parameter.opts, key=len)] = row
        for title, rows in {"Arguments": arguments, **_grouped(flags)}.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _grouped(flags: dict[str, Row]) -> dict[str, list[Row]]:
    if len(flags) <= _LONGEST_PLAIN_LIST:
        return {"Options": list(flags.values())}
    groups = {title: [flags.pop(name) for name in names.split() if name in flags] for title, names in GROUPS.items()}
    groups[EVERYDAY] += flags.values()
    return groups
