"""A gdb command that prints every number in every frame, at some of a program's checkpoints."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator

import gdb

NUMERIC_TYPES = (
    gdb.TYPE_CODE_INT,
    gdb.TYPE_CODE_CHAR,
    gdb.TYPE_CODE_BOOL,
    gdb.TYPE_CODE_ENUM,
    gdb.TYPE_CODE_FLT,
)


def is_numeric_local(symbol: gdb.Symbol, line: int) -> bool:
    """Whether a symbol is a numeric local variable or parameter that is declared above a line."""
    is_data = symbol.is_variable or symbol.is_argument or symbol.is_constant
    if not is_data or symbol.addr_class == gdb.SYMBOL_LOC_STATIC:
        return False
    return 0 < symbol.line < line and symbol.type.strip_typedefs().code in NUMERIC_TYPES


def numbers_of(frame: gdb.Frame) -> Iterator[tuple[str, str]]:
    """The name and value of each numeric variable that gdb can show in a frame."""
    line = frame.find_sal().line
    block = frame.block()
    while not block.is_static:
        for symbol in block:
            if not is_numeric_local(symbol, line):
                continue
            with contextlib.suppress(gdb.error):
                value = symbol.value(frame)
                if not value.is_optimized_out:
                    yield f"{symbol.name}:{symbol.line}", value.format_string()
        if block.function:
            return
        block = block.superblock


def numbers_on_stack() -> Iterator[tuple[str, str]]:
    """The numbers of every frame outside the checkpoint, each with a key that names its frame."""
    # A tail call leaves no frame, so depths differ between builds. A frame is named instead by
    # the call that it is making, and by how many frames up to it are making the same call.
    calls = Counter()
    frame = gdb.newest_frame().older()
    while frame:
        if frame.function():
            call = f"{frame.function().name}:{frame.find_sal().line}"
            calls[call] += 1
            for name, value in numbers_of(frame):
                yield f"{call}#{calls[call]} {name}", value
        frame = frame.older()


class Readings(gdb.Command):
    """readings STRIDE COUNT: stops at every STRIDE-th checkpoint, COUNT times."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        stride, count = map(int, argument.split())
        checkpoint = gdb.Breakpoint("*checkpoint")
        readings = {}
        for stop in range(count):
            checkpoint.ignore_count = stride - 1
            gdb.execute("continue" if stop else "run", to_string=True)
            has_exited = not gdb.selected_inferior().pid
            if has_exited:
                break
            for key, value in numbers_on_stack():
                readings[f"{stop} {key}"] = value
        print("readings", json.dumps(readings))


Readings("readings", gdb.COMMAND_RUNNING)
