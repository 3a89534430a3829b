"""A gdb command that prints every number in every frame, at some of a program's checkpoints."""

import contextlib
import json
from collections.abc import Iterator

import gdb

NUMBERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_BOOL, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_FLT)


def numbers_of(frame: gdb.Frame) -> Iterator[tuple[str, str]]:
    """The numeric variables that are declared above the frame's line, and that gdb shows."""
    block, line = frame.block(), frame.find_sal().line
    while not block.is_static:
        for symbol in block:
            is_data = symbol.is_variable or symbol.is_argument or symbol.is_constant
            is_local = is_data and symbol.addr_class != gdb.SYMBOL_LOC_STATIC and 0 < symbol.line < line
            if is_local and symbol.type.strip_typedefs().code in NUMBERS:
                with contextlib.suppress(gdb.error):
                    if not (value := symbol.value(frame)).is_optimized_out:
                        yield f"{symbol.name}:{symbol.line}", value.format_string()
        if block.function:
            return
        block = block.superblock


class Readings(gdb.Command):
    """readings STRIDE COUNT: stops at every STRIDE-th checkpoint, COUNT times."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        stride, count = map(int, argument.split())
        checkpoint, found = gdb.Breakpoint("*checkpoint"), {}
        for stop in range(count):
            checkpoint.ignore_count = stride - 1
            gdb.execute("continue" if stop else "run", to_string=True)
            if not gdb.selected_inferior().pid:
                break
            frame, calls = gdb.newest_frame(), {}
            while frame := frame.older():
                if frame.function():
                    # A tail call leaves no frame, so one is known by its call, and by how many like it lie within.
                    call = f"{frame.function().name}:{frame.find_sal().line}"
                    calls[call] = calls.get(call, 0) + 1
                    found.update((f"{stop} {call}#{calls[call]} {name}", value) for name, value in numbers_of(frame))
        print("readings", json.dumps(found))


Readings("readings", gdb.COMMAND_RUNNING)
