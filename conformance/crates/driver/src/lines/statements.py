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


def function_name(call: ast.Call) -> str:
    if isinstance(call.func, ast.Attribute):
        return call.func.attr
    return call.func.id if isinstance(call.func, ast.Name) else ""


def result_of(node: ast.stmt) -> ast.expr | None:
    """The value that a `return` or an `exit()` hands on."""
    call = node.value if isinstance(node, ast.Expr) else None
    if isinstance(call, ast.Call) and call.args and function_name(call) == "exit":
        return call.args[0]
    return node.value if isinstance(node, ast.Return) else None


def role_of(node: ast.stmt) -> object:
    """A `ResultRole`, as serde reads it."""
    result = result_of(node)
    if isinstance(result, ast.Name):
        return {"returns_variable": result.id}
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        role = "stores_call_result" if isinstance(node.value, ast.Call) else "assigns"
        return {role: node.targets[0].id}
    return "unrelated"


def last_line_of_heading(node: ast.stmt) -> int:
    if not hasattr(node, "body") and not hasattr(node, "cases"):
        return node.end_lineno or node.lineno
    heading = [part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.withitem))]
    return max(getattr(inner, "end_lineno", node.lineno) for part in heading for inner in ast.walk(part))


def visit(node: ast.AST, function: int, is_in_finally: bool) -> None:
    if isinstance(node, ast.stmt) and does_something(node):
        last = last_line_of_heading(node)
        # Python comes back to a `with` from the lines of its block.
        block = [last + 1, node.end_lineno if isinstance(node, ast.With) else 0]
        for line in range(node.lineno, last + 1):
            by_line.setdefault(line, [len(statements), *block])
        only_cleans_up = is_in_finally and result_of(node) is None
        role = "passes_status_on" if only_cleans_up else role_of(node)
        statements.append({"line": node.lineno, "function": function, "role": role})
    for part in ast.iter_child_nodes(node):
        if not isinstance(part, ast.expr):
            inside = node.lineno if isinstance(node, DEFINITIONS) else function
            visit(part, inside, is_in_finally or part in getattr(node, "finalbody", []))


statements: list[object] = []
by_line: dict[int, list[int | None]] = {}
with open(sys.argv[1], "rb") as script:
    visit(ast.parse(script.read()), 0, False)
print(json.dumps([statements, by_line]))
