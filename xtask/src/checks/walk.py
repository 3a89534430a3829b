"""gdb commands for fixtures that make a claim about every instruction of a function."""

import gdb

UNKNOWN = "<optimized out>"


def read(expression):
    """The value of an expression as text, or the error in angle brackets."""
    try:
        return str(gdb.parse_and_eval(expression))
    except gdb.error as error:
        return UNKNOWN if "optimized out" in str(error) else f"<{error}>"


def frames():
    """All frames, from the innermost."""
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


def register(name):
    return int(gdb.newest_frame().read_register(name))


def link_register():
    """The return address, on an architecture whose calls leave it in a register."""
    names = {"aarch64": "lr", "riscv:rv64": "ra"}
    name = names.get(gdb.newest_frame().architecture().name())
    return register(name) if name else None


class Walk(gdb.Command):
    """walk [-known] EXPRESSION: steps from a function's first instruction until it returns.

    Prints the values that the expression takes, in order and without repeats. With -known,
    <optimized out> is left out."""

    def invoke(self, argument, _from_terminal):
        known_only = argument.startswith("-known ")
        expression = argument.removeprefix("-known ")
        entry_stack_pointer = register("sp")
        # Where a call pushes nothing, the stack pointer does not show that the function returned.
        return_address = link_register()
        values = []
        while register("sp") <= entry_stack_pointer and gdb.newest_frame().pc() != return_address:
            value = read(expression)
            is_repeat = values[-1:] == [value]
            is_hidden = known_only and value == UNKNOWN
            if not is_repeat and not is_hidden:
                values.append(value)
            gdb.execute("with suppress-cli-notifications -- nexti")
        print(", ".join(values))


class Callers(gdb.Function):
    """$callers(): the names of all frames, from the innermost."""

    def invoke(self):
        return " ".join(frame.name() or "?" for frame in frames())


class Outer(gdb.Function):
    """$outer("FUNCTION", "NAME", ...): variables in that function's frame."""

    def invoke(self, function, *names):
        frame = next(frame for frame in frames() if frame.name() == function.string())
        return " ".join(str(frame.read_var(name.string())) for name in names)


Walk("walk", gdb.COMMAND_RUNNING)
Callers("callers")
Outer("outer")
