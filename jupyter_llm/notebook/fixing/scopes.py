"""The names that code binds."""

import ast


def bound_in(tree: ast.AST) -> set[str]:
    """In any scope within it. A star import binds "*"."""
    names: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                names.add(name)
            case ast.alias(name, other):
                names.add(other or name.partition(".")[0])
            case ast.MatchMapping(rest=str(name)):
                names.add(name)
            case _ if isinstance(own := getattr(node, "name", None), str):  # As of a function, a class or an except.
                names.add(own)
    return names


def set_by(statement: ast.stmt) -> set[str]:
    """The variables to the left of an assignment's equals sign."""
    return {name for target in getattr(statement, "targets", ()) for name in bound_in(target)}
