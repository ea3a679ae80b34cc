"""Prints a script's statements, and which of them each line belongs to."""

from __future__ import annotations

import ast
import json
import sys

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
SILENT = (ast.Global, ast.Nonlocal, ast.Try, ast.Pass, *DEFINITIONS)


def does_something(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    is_declaration = isinstance(node, ast.AnnAssign) and node.value is None
    return not (is_docstring or is_declaration or isinstance(node, SILENT))


def result_of(node: ast.stmt) -> ast.expr | None:
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and call.args and getattr(call.func, "attr", getattr(call.func, "id", "")) == "exit":
        return call.args[0]
    return node.value if isinstance(node, ast.Return) else None


def role_of(node: ast.stmt) -> object:
    result = result_of(node)
    if isinstance(result, ast.Name):
        return {"returns": result.id}
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return {"sets": node.targets[0].id}
    # Python comes back to a `with` when it leaves the block.
    return "relays" if isinstance(node, ast.With) else "plain"


with open(sys.argv[1], "rb") as script:
    tree = ast.parse(script.read())
statements: list[object] = []
by_line: dict[int, int] = {}
for node in ast.walk(tree):
    if isinstance(node, ast.stmt) and does_something(node):
        is_compound = hasattr(node, "body") or hasattr(node, "cases")
        heading = [part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.withitem))]
        ends = [getattr(inner, "end_lineno", 0) for part in heading for inner in ast.walk(part)]
        last = max([node.lineno, *ends]) if is_compound else node.end_lineno or node.lineno
        for line in range(node.lineno, last + 1):
            by_line.setdefault(line, len(statements))
        statements.append({"line": node.lineno, "role": role_of(node)})
print(json.dumps([statements, by_line]))
