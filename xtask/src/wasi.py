"""Runs a WASI command under wasmtime: wasi.py PROGRAM [--debug]"""

import sys
from pathlib import Path

# `cargo xtask test` installs wasmtime in this folder.
sys.path.insert(0, str(Path(__file__).parents[2] / "target/python"))
import wasmtime


def run(program: str, is_debugged: bool) -> int:
    """Runs the program and returns its exit status. `is_debugged` shows its DWARF to gdb."""
    config = wasmtime.Config()
    config.debug_info = is_debugged
    config.cranelift_opt_level = "none"
    store = wasmtime.Store(wasmtime.Engine(config))
    wasi = wasmtime.WasiConfig()
    wasi.inherit_stdout()
    wasi.inherit_stderr()
    store.set_wasi(wasi)
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    instance = linker.instantiate(store, wasmtime.Module.from_file(store.engine, program))
    try:
        instance.exports(store)["_start"](store)
    except wasmtime.ExitTrap as trap:
        return trap.code
    return 0


sys.exit(run(sys.argv[1], "--debug" in sys.argv[2:]))
