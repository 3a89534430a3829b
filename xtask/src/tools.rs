//! The system tools that judge the compiler's output.

use std::path::Path;
use std::process::Command;

use crate::run;

/// Each Debian package, and the programs of it that the tests call. A library is known by one of its files.
const PACKAGES: &[(&str, &[&str])] = &[
    ("binutils", &["ld.bfd"]),
    ("clang-14", &["clang-14"]),
    ("clang-19", &["clang-19"]),
    ("clang-22", &["clang-22"]),
    ("cmake", &["cmake"]),
    ("g++", &["g++"]),
    ("gcc", &["gcc"]),
    ("gdb", &["gdb"]),
    ("gdb-multiarch", &["gdb-multiarch"]),
    (
        "libc6-dev-arm64-cross",
        &["/usr/aarch64-linux-gnu/lib/crt1.o"],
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
    ("lld-22", &["ld.lld-22", "wasm-ld-22"]),
    ("lldb-22", &["lldb-22"]),
    (
        "llvm-22",
        &["llc-22", "llvm-dwarfdump-22", "llvm-objdump-22", "opt-22"],
    ),
    ("make", &["make"]),
    ("nodejs", &["node"]),
    ("python3-pip", &["pip3"]),
    ("qemu-user", &["qemu-aarch64", "qemu-mipsel"]),
    ("time", &["time"]),
    ("wasi-libc", &["/usr/lib/wasm32-wasi/libc.a"]),
];

/// Their makers' own packages on PyPI, and a file of each.
const PYTHON_PACKAGES: &[(&str, &str)] = &[
    (
        "nvidia-cuda-nvcc-cu12==12.9.86",
        "nvidia/cuda_nvcc/bin/ptxas",
    ),
    ("wasmtime==51.0.0", "wasmtime/__init__.py"),
];

pub(crate) fn install_missing() -> Result<(), String> {
    install_packages()?;
    for (package, _) in PYTHON_PACKAGES
        .iter()
        .filter(|(_, file)| !xtask::python_packages().join(file).is_file())
    {
        eprintln!("Installing {package}");
        let mut pip = Command::new("pip3");
        pip.args([
            "install",
            "--quiet",
            "--no-deps",
            "--upgrade",
            "--only-binary=:all:",
            package,
            "--target",
        ]);
        run(pip.arg(xtask::python_packages()))
            .map_err(|message| format!("{message}, and the tests need {package}"))?;
    }
    Ok(())
}

fn install_packages() -> Result<(), String> {
    let is_missing =
        |(_, programs): &&(&str, &[&str])| !programs.iter().all(|program| is_on_path(program));
    let (packages, programs): (Vec<&str>, Vec<&[&str]>) =
        PACKAGES.iter().filter(is_missing).copied().unzip();
    if packages.is_empty() {
        return Ok(());
    }
    let needs = format!(
        "the tests need these programs: {}",
        programs.concat().join(", ")
    );
    if !Path::new("/etc/debian_version").exists() {
        return Err(needs);
    }
    eprintln!("Installing {}", packages.join(", "));
    // One unreachable source fails the update, although the others may have all that we need.
    if let Err(message) = run(apt_get().arg("update")) {
        eprintln!("warning: {message}");
    }
    run(apt_get()
        .args(["install", "--yes", "--no-install-recommends", "libc6-dev"])
        .args(packages))
    .map_err(|message| format!("{message}, and {needs}"))
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|folder| folder.join(program).is_file())
}

fn apt_get() -> Command {
    let is_root = Command::new("id")
        .arg("-u")
        .output()
        .is_ok_and(|id| id.stdout == b"0\n");
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command
}
