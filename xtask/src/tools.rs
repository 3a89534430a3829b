//! Installs the system tools that the tests use.

use std::path::Path;
use std::process::Command;

use crate::cargo::run;

/// Each Debian package, and the programs from it that the tests call. A library is recognised by
/// the absolute path of one of its files.
const DEBIAN_PACKAGES: &[(&str, &[&str])] = &[
    ("binutils", &["addr2line", "as", "gprof", "ld.bfd"]),
    ("bsdutils", &["script"]),
    ("clang-14", &["clang-14"]),
    ("clang-19", &["clang-19"]),
    ("clang-22", &["clang-22"]),
    ("cmake", &["cmake"]),
    ("dwz", &["dwz"]),
    ("g++", &["g++"]),
    ("gcc", &["gcc"]),
    ("gdb", &["gdb"]),
    ("gdb-mingw-w64-target", &["/usr/share/win64/gdbserver.exe"]),
    ("gdb-multiarch", &["gdb-multiarch"]),
    (
        "libc6-dev-arm64-cross",
        &["/usr/aarch64-linux-gnu/lib/crt1.o"],
    ),
    (
        "libclang-rt-22-dev",
        &["/usr/lib/llvm-22/lib/clang/22/lib/linux/libclang_rt.asan-x86_64.a"],
    ),
    (
        "libclang-rt-22-dev-wasm32",
        &["/usr/lib/llvm-22/lib/clang/22/lib/wasi/libclang_rt.builtins-wasm32.a"],
    ),
    (
        "libgcc-12-dev-arm64-cross",
        &["/usr/lib/gcc-cross/aarch64-linux-gnu/12/crtbegin.o"],
    ),
    ("libstdc++-12-dev", &["/usr/include/c++/12/vector"]),
    (
        "libstdc++-12-dev-arm64-cross",
        &["/usr/aarch64-linux-gnu/include/c++/12/vector"],
    ),
    ("libunwind-19", &["/usr/lib/llvm-19/lib/libunwind.so.1"]),
    ("linux-perf", &["perf"]),
    ("lld-22", &["ld.lld-22", "ld64.lld-22", "wasm-ld-22"]),
    ("lldb-22", &["lldb-22"]),
    (
        "llvm-22",
        &[
            "dsymutil-22",
            "llc-22",
            "llvm-nm-22",
            "llvm-dwarfdump-22",
            "llvm-objdump-22",
            "opt-22",
        ],
    ),
    ("make", &["make"]),
    (
        "mingw-w64-x86-64-dev",
        &["/usr/x86_64-w64-mingw32/lib/crt2.o"],
    ),
    ("nodejs", &["node"]),
    ("python3-pip", &["pip3"]),
    (
        "qemu-user",
        &["qemu-aarch64", "qemu-mipsel", "qemu-riscv64"],
    ),
    ("time", &["time"]),
    ("wasi-libc", &["/usr/lib/wasm32-wasi/libc.a"]),
    ("wine64", &["/usr/lib/wine/wine64"]),
];

/// Each tool that its maker publishes on PyPI, and a file by which to tell that it is installed.
const PYTHON_PACKAGES: &[(&str, &str)] = &[
    (
        "nvidia-cuda-nvcc-cu12==12.9.86",
        "nvidia/cuda_nvcc/bin/ptxas",
    ),
    ("wasmtime==51.0.0", "wasmtime/__init__.py"),
];

/// Installs whatever is missing. Outside Debian, a missing program is an error that names it.
pub(crate) fn install_missing() -> Result<(), String> {
    install_debian_packages()?;
    install_python_packages()
}

fn install_python_packages() -> Result<(), String> {
    let folder = xtask::python_packages();
    for (package, file) in PYTHON_PACKAGES {
        if folder.join(file).is_file() {
            continue;
        }
        eprintln!("Installing {package}");
        let mut pip = Command::new("pip3");
        pip.args(["install", "--quiet", "--no-deps", "--upgrade"]);
        pip.args(["--only-binary=:all:", package]);
        pip.arg("--target").arg(&folder);
        run(&mut pip).map_err(|message| format!("{message}, and the tests need {package}"))?;
    }
    Ok(())
}

fn install_debian_packages() -> Result<(), String> {
    let mut missing_packages = Vec::new();
    let mut missing_programs = Vec::new();
    for &(package, programs) in DEBIAN_PACKAGES {
        if !programs.iter().all(|program| is_installed(program)) {
            missing_packages.push(package);
            missing_programs.extend_from_slice(programs);
        }
    }
    if missing_packages.is_empty() {
        return Ok(());
    }
    let program_list = missing_programs.join(", ");
    let requirement = format!("the tests need these programs: {program_list}");
    if !Path::new("/etc/debian_version").exists() {
        return Err(requirement);
    }

    eprintln!("Installing {}", missing_packages.join(", "));
    // One unreachable source fails the update, although the others may have all that we need.
    if let Err(message) = run(apt_get().arg("update")) {
        eprintln!("warning: {message}");
    }
    let mut install = apt_get();
    install.args(["install", "--yes", "--no-install-recommends", "libc6-dev"]);
    install.args(missing_packages);
    run(&mut install).map_err(|message| format!("{message}, and {requirement}"))
}

/// Whether a program is on the `PATH`. An absolute path works too, because `join` keeps it as is.
fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// An `apt-get` command that runs as root and asks no questions.
fn apt_get() -> Command {
    let user_id = Command::new("id").arg("-u").output();
    let is_root = user_id.is_ok_and(|id| id.stdout == b"0\n");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command
}
