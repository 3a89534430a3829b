"""gdb commands for fixtures that make a claim about every instruction of a function."""

import gdb

UNKNOWN = "<optimized out>"


def read(expression):
    try:
        return str(gdb.parse_and_eval(expression))
    except gdb.error as error:
        return UNKNOWN if "optimized out" in str(error) else f"<{error}>"


def frames():
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


class Walk(gdb.Command):
    """walk [-known] EXPRESSION: from a function's first instruction, runs it to its return one instruction at a time.

    Prints the expression's values in order, without repeats. -known leaves out <optimized out>."""

    def invoke(self, argument, _from_terminal):
        expression = argument.removeprefix("-known ")
        stack_pointer = lambda: int(gdb.newest_frame().read_register("sp"))
        on_entry, values = stack_pointer(), []
        # Where a call pushes nothing, returning leaves the stack pointer as it was.
        is_aarch64 = gdb.newest_frame().architecture().name() == "aarch64"
        link = int(gdb.newest_frame().read_register("lr")) if is_aarch64 else None
        while stack_pointer() <= on_entry and gdb.newest_frame().pc() != link:
            value = read(expression)
            if values[-1:] != [value] and (value != UNKNOWN or expression == argument):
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
