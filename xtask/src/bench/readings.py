"""gdb commands that print the numbers in a program's frames, at checkpoints or at breakpoints."""

import contextlib
import functools
import json
import os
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

# gdb 13 keeps the line of a symbol in 16 bits, and SQLite's one file has more lines than that.
LINE_MODULUS = 1 << 16


def is_declared_above(symbol: gdb.Symbol, line: int) -> bool:
    """Compares the low bits of two lines, which is enough because they lie in one function."""
    distance = (line - symbol.line) % LINE_MODULUS
    return symbol.line != 0 and 0 < distance < LINE_MODULUS // 2


@functools.cache
def is_system_header(path: str) -> bool:
    return os.path.realpath(path).startswith("/usr/include/")


def place_of(frame: gdb.Frame) -> str | None:
    """The FILE:LINE at which a frame stands, if that is in the program's own source."""
    position = frame.find_sal()
    if not frame.function() or not position.symtab:
        return None
    path = position.symtab.fullname()
    if is_system_header(path):
        return None
    return f"{os.path.basename(path)}:{position.line}"


def is_numeric_local(symbol: gdb.Symbol, line: int) -> bool:
    """Whether a symbol is a numeric local variable or parameter that is declared above a line."""
    is_data = symbol.is_variable or symbol.is_argument or symbol.is_constant
    if not is_data or symbol.addr_class == gdb.SYMBOL_LOC_STATIC:
        return False
    return is_declared_above(symbol, line) and symbol.type.strip_typedefs().code in NUMERIC_TYPES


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
                    yield f"{symbol.name}:{symbol.line % LINE_MODULUS}", value.format_string()
        if block.function:
            return
        block = block.superblock


def numbers_on_stack() -> Iterator[tuple[str, str]]:
    """The numbers of every frame outside the checkpoint, each with a key that names its frame."""
    # A tail call leaves no frame, so depths differ between builds. A frame is named instead by
    # the call that it is making, and by how many frames up to it are making the same call.
    # Compilers spell the names of C++ functions differently, so a call is known by its place.
    calls = Counter()
    frame = gdb.newest_frame().older()
    while frame:
        if call := place_of(frame):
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


class FirstStops(gdb.Command):
    """first-stops FILE:LINE...: stops once at each place, and reads the innermost frame."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        # Otherwise gdb would take out and put back every breakpoint at every stop.
        gdb.execute("set breakpoint always-inserted on")
        # Only for a user's breakpoint, not an internal one, does gdb show the frame of an inlined
        # call that begins at the stop.
        places = {gdb.Breakpoint(place): place for place in argument.split()}
        events = []
        gdb.events.stop.connect(events.append)
        moments = {}
        readings = {}
        gdb.execute("run", to_string=True)
        while gdb.selected_inferior().pid:
            frame = gdb.newest_frame()
            moment = str(gdb.lookup_global_symbol("checkpoints_passed").value())
            for hit in events.pop().breakpoints:
                hit.enabled = False
                # gdb moves a breakpoint down from a line that has no code.
                place = places[hit]
                if place != place_of(frame):
                    continue
                moments[place] = moment
                for name, value in numbers_of(frame):
                    readings[f"{place}@{moment} {name}"] = value
            gdb.execute("continue", to_string=True)
        print("moments", json.dumps(moments))
        print("readings", json.dumps(readings))


Readings("readings", gdb.COMMAND_RUNNING)
FirstStops("first-stops", gdb.COMMAND_RUNNING)
