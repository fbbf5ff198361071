"""Load the files under sql/, order them by their declared dependencies and compile queries.

A file in sql/macros/ defines macros that read no table. A file in sql/intermediate/, at any
depth, is either a *model* (one SELECT statement, named after the file) or a *library* (CREATE
statements for views and table macros). Two header lines are recognised in any file:

    -- depends: flight_terms totals     the stems of the files that this one uses
    -- materialized: no                 for a model: `yes`, `no`, or absent to let DuckDB decide
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from onlooker.core.constants import SQL_CONSTANTS

SQL_DIRECTORY = Path(__file__).parents[1] / "sql"
# Every other library may use this one without declaring it.
BASE_LIBRARY = "views"

_HEADER_LINE = re.compile(r"^-- ([a-z]+): (.+)$", re.MULTILINE)
_LEADING_COMMENTS = re.compile(r"(?:\s*--.*)*\s*")
_MATERIALIZATION_KEYWORDS = {None: "", "yes": "materialized ", "no": "not materialized "}


@dataclass(frozen=True)
class SqlFile:
    """A parsed SQL file: its stem, its `-- key: value` headers and the SQL after its comments."""

    name: str
    headers: Mapping[str, str]
    body: str

    @property
    def dependencies(self) -> list[str]:
        """The stems in the `depends` header."""
        return self.headers.get("depends", "").split()

    @property
    def is_model(self) -> bool:
        """Whether the file is a single query, as opposed to CREATE statements."""
        return not self.body.startswith("create")


def read_sql(name: str) -> str:
    """Return the text of sql/`name`.sql, such as `rollups/play_steps`."""
    return (SQL_DIRECTORY / f"{name}.sql").read_text("utf-8")


def parse_sql_file(path: Path) -> SqlFile:
    """Split the file at `path` into headers, which stand in its leading comments, and body."""
    text = path.read_text("utf-8")
    body = _LEADING_COMMENTS.sub("", text, count=1)
    headers = dict(_HEADER_LINE.findall(text.removesuffix(body)))
    return SqlFile(path.stem, headers, body.rstrip().removesuffix(";"))


@cache
def load_sql_directory(directory_name: str) -> dict[str, SqlFile]:
    """Return the files below sql/`directory_name` by stem. Stems must be unique."""
    files: dict[str, SqlFile] = {}
    for path in sorted((SQL_DIRECTORY / directory_name).rglob("*.sql")):
        if path.stem in files:
            raise ValueError(f"sql/{directory_name} has two files named {path.name}.")
        files[path.stem] = parse_sql_file(path)
    return files


def compile_query(name: str) -> str:
    """Return the query in sql/`name`.sql, with the models that it depends on prepended as CTEs.

    The file also runs as it is, since every model is a view too. But DuckDB evaluates a view once
    per reference, and a CTE once per query.
    """
    query = parse_sql_file(SQL_DIRECTORY / f"{name}.sql")
    ctes = [
        f"{model.name} as {_MATERIALIZATION_KEYWORDS[model.headers.get('materialized')]}"
        f"(\n{model.body}\n)"
        for model in _sort_by_dependency(load_sql_directory("intermediate"), query.dependencies)
        if model.is_model
    ]
    if not ctes:
        return query.body
    separator = ",\n" if query.body.startswith("with ") else "\n"
    return "with " + ",\n".join(ctes) + separator + query.body.removeprefix("with ")


def build_macros_sql() -> str:
    """Return SQL that defines a macro for each of `SQL_CONSTANTS`, and those in sql/macros/."""
    constants = [
        f"create or replace temp macro {name}() as {value!r};"
        for name, value in SQL_CONSTANTS.items()
    ]
    files = load_sql_directory("macros")
    return "\n".join([*constants, *(f"{file.body};" for file in _sort_by_dependency(files, files))])


def build_libraries_sql() -> str:
    """Return SQL that runs each library in sql/intermediate/, which compiled queries need."""
    files = load_sql_directory("intermediate")
    ordered_files = _sort_by_dependency(files, [BASE_LIBRARY, *files])
    return "\n".join(f"{file.body};" for file in ordered_files if not file.is_model)


def build_report_views_sql() -> str:
    """Return SQL that makes each model a view, and each report a view named `report_NAME`."""
    files = load_sql_directory("intermediate").values()
    queries = {file.name: file.body for file in files if file.is_model}
    for name in load_sql_directory("reports"):
        queries[f"report_{name}"] = compile_query(f"reports/{name}")
    return "\n".join(build_view_sql(name, query) for name, query in queries.items())


def build_view_sql(name: str, query: str) -> str:
    """Return SQL for a view of `query` that is bound only when it is read."""
    return f"create or replace temp view {name} with (defer_binding) as\n{query};"


def _sort_by_dependency(files: Mapping[str, SqlFile], roots: Iterable[str]) -> list[SqlFile]:
    """Return `roots` and their transitive dependencies, each after the files that it uses."""
    ordered_files: dict[str, SqlFile] = {}

    def visit_file(name: str, dependents: tuple[str, ...]) -> None:
        if name in dependents or name not in files:
            chain = " -> ".join([*dependents, name])
            raise ValueError(f"The SQL dependency {chain} is circular or names no file.")
        if name not in ordered_files:
            for dependency in files[name].dependencies:
                visit_file(dependency, (*dependents, name))
            ordered_files[name] = files[name]

    for root in roots:
        visit_file(root, ())
    return list(ordered_files.values())
