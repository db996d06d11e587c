"""Recovers a function's syntax tree from its bytecode, where Python has kept no source.

The recovery is never trusted: its result is compiled, and must do what the original does.
"""

import ast
import types
import warnings

from ._graph import equivalent
from ._structure import definition_of


def _compiled(node: ast.FunctionDef | ast.Lambda, like: types.CodeType) -> types.CodeType:
    shell = ast.parse(f"def shell({', '.join(like.co_freevars)}): pass")
    assert isinstance(shell.body[0], ast.FunctionDef)
    inner = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    shell.body[0].body = [inner]
    if like.co_name not in like.co_freevars and isinstance(node, ast.FunctionDef):
        shell.body[0].body.insert(0, ast.copy_location(ast.Global([node.name]), node))
    with warnings.catch_warnings(action="ignore"):
        code = compile(ast.fix_missing_locations(shell), "<recovered>", "exec", dont_inherit=True)
    for _ in range(2):
        code = next(inner for inner in code.co_consts if isinstance(inner, types.CodeType))
    return code


def recover(code: types.CodeType) -> ast.FunctionDef | ast.Lambda | None:
    """A definition that compiles to the equivalent of `code`, or None."""
    try:
        node = definition_of(code)
        return node if equivalent(code, _compiled(node, code)) else None
    except Exception:  # whatever a form that is not understood has led to
        return None
