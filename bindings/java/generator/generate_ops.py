"""Writes Java's typed wrappers for every op in the registry: generate_ops.py libspindle_c.so FOLDER."""

import ctypes
import html
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from signatures import HIDDEN, SEVERAL_RESULTS, Op, Parameter, input_names, java_name, parameters


class OpInfo(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("summary", ctypes.c_char_p),
        ("min_inputs", ctypes.c_int),
        ("max_inputs", ctypes.c_int),
    )


def read_registry(library: ctypes.CDLL) -> Iterator[Op]:
    info = OpInfo()
    for index in range(library.spindle_op_count()):
        if library.spindle_op_at(ctypes.c_size_t(index), ctypes.byref(info)) != 0:
            sys.exit(f"cannot read op {index}")
        # Further names and libnd4j's inner ops can be called by name alone.
        if info.name.decode() not in HIDDEN and info.name[:1] != b"_" and not info.summary.startswith(b"another name"):
            yield Op(info.name.decode(), info.summary.decode(), info.min_inputs, info.max_inputs)


def constant_name(op: Op) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", op.name).upper()


def overloads(op: Op, operand: str) -> Iterator[tuple[list[str], str, str]]:
    """Each as its declared parameters, the expression of its Args and that of its inputs."""
    typed = parameters(op)
    encoded = "Args.NONE" + "".join(parameter.encoding for parameter in typed)
    if op.is_variadic:
        listed, spread = f"List<{operand}> inputs", f"inputs.toArray(new {operand}[0])"
        yield [f"{operand}... inputs"], "Args.NONE", "inputs"
        yield [listed, "Args args"], "args", spread
        if typed:
            yield [listed, *declare(typed)], encoded, spread
        return
    names = input_names(op)
    for count in range(op.min_inputs, op.max_inputs + 1):
        inputs = [f"{operand} {name}" for name in names[:count]]
        array = f"new {operand}[] {{{', '.join(names[:count])}}}"
        yield inputs, "Args.NONE", array
        # An input that says the same as an argument overrides it, so the two are not offered together.
        if typed and not {parameter.name for parameter in typed} & set(names[:count]):
            yield [*inputs, *declare(typed)], encoded, array
        if count == op.max_inputs:
            yield [*inputs, "Args args"], "args", array


def declare(typed: list[Parameter]) -> list[str]:
    *leading, last = [f"{parameter.java_type} {parameter.name}" for parameter in typed]
    return [*leading, last.replace("[]", "...")]


def javadoc(op: Op) -> str:
    summary = html.escape(op.summary, quote=False).replace("*/", "*&#47;").replace("@", "&#64;").replace("\\", "&#92;")
    return f"  /** {{@code {op.name}}}: {summary}. */\n"


def eager_methods(op: Op) -> Iterator[str]:
    result, call = ("List<NDArray>", "run") if op.name in SEVERAL_RESULTS else ("NDArray", "first")
    for declared, args, inputs in overloads(op, "NDArray"):
        yield (
            f"{javadoc(op)}  public static {result} {java_name(op.name)}({', '.join(declared)}) {{\n"
            f"    return Registry.{constant_name(op)}.{call}({args}, {inputs});\n  }}\n"
        )


def graph_methods(op: Op) -> Iterator[str]:
    several = op.name in SEVERAL_RESULTS
    result, leading, count, pick = (
        ("List<Variable>", ["int outputs"], "outputs", "") if several else ("Variable", [], "1", ".get(0)")
    )
    for declared, args, inputs in overloads(op, "Variable"):
        yield (
            f"{javadoc(op)}  public {result} {java_name(op.name)}({', '.join(leading + declared)}) {{\n"
            f"    return node(Registry.{constant_name(op)}, {args}, {count}, {inputs}){pick};\n  }}\n"
        )


REGISTRY = """/** What the engine held when these classes were built. */
final class Registry {{
  static final String VERSION = "{version}";
{members}
  private Registry() {{}}
}}
"""

OPS = """import java.util.List;

/**
 * Runs each op at once, on arrays. An optional input may be null. "I", "T", "B", "D" and "S" list an op's integer,
 * float, bool, type and string arguments, in the order in which {{@link Args}} takes them.
 */
public final class Ops {{
  private Ops() {{}}

{members}}}
"""

GRAPH_OPS = """import java.util.List;

/** The ops of {{@link Ops}}, as methods that add a node to a {{@link Graph}}. */
public abstract class GraphOps {{
  GraphOps() {{}}

  /** Adds any op, and gives its first {{@code outputs}} results. An optional input may be null. */
  public abstract List<Variable> node(Op op, Args args, int outputs, Variable... inputs);

{members}}}
"""


def main(library_path: str, folder: str) -> None:
    library = ctypes.CDLL(library_path)
    library.spindle_version.restype = ctypes.c_char_p
    ops = list(read_registry(library))
    constants = "".join(f'  static final Op {constant_name(op)} = new Op("{op.name}");\n' for op in ops)
    classes = {
        "Registry": REGISTRY.format(version=library.spindle_version().decode(), members=constants),
        "GraphOps": GRAPH_OPS.format(members="\n".join(method for op in ops for method in graph_methods(op))),
        "Ops": OPS.format(members="\n".join(method for op in ops for method in eager_methods(op))),
    }
    package = Path(folder, "dev", "spindle")
    package.mkdir(parents=True, exist_ok=True)
    for name, body in classes.items():
        header = "// Generated from the op registry by generate_ops.py.\npackage dev.spindle;\n\n"
        (package / f"{name}.java").write_text(header + body, encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
