//! What the triple, the module flags and a function's processor say about its calls and its guard.

use ir_core::ssa::Passing;
use ir_core::target::{GuardBase, StackGuard};

use crate::{function, module};

fn error(text: &str) -> String {
    dwarfsmith_llvm_import::import(text)
        .unwrap_err()
        .to_string()
}

#[test]
fn each_system_has_its_guard() {
    let expected = [
        ("x86_64-alpine-linux-musl", GuardBase::Fs, 0x28),
        ("x86_64-unknown-linux-android21", GuardBase::Fs, 0x28),
        ("x86_64-unknown-fuchsia", GuardBase::Fs, 0x10),
        ("x86_64-unknown-freebsd14.0", GuardBase::Global, 0),
        ("x86_64-unknown-netbsd", GuardBase::Global, 0),
        ("x86_64-unknown-none", GuardBase::Global, 0),
        ("aarch64-unknown-linux-gnu", GuardBase::Global, 0),
        ("aarch64-unknown-fuchsia", GuardBase::ThreadPointer, -0x10),
    ];
    for (triple, base, offset) in expected {
        let target = module(&format!("target triple = \"{triple}\"\n")).target;
        assert_eq!(
            target.abi.stack_guard,
            StackGuard::at(base, offset),
            "{triple}"
        );
    }
}

#[test]
fn a_guard_that_we_cannot_reach_is_refused() {
    for (name, value) in [
        ("guard-symbol", "mine"),
        ("guard-reg", "sp_el0"),
        ("guard", "sysreg"),
    ] {
        let flag = format!("!0 = !{{i32 1, !\"stack-protector-{name}\", !\"{value}\"}}");
        let message = error(&format!("!llvm.module.flags = !{{!0}}\n{flag}\n"));
        assert!(message.contains(&format!("{name}={value}")), "{message}");
    }
}

#[test]
fn the_processor_implies_its_vector_registers() {
    let expected = [
        (r#""target-cpu"="x86-64-v2""#, None),
        (r#""target-cpu"="haswell""#, Some(2)),
        (r#""target-cpu"="znver4""#, Some(4)),
        (
            r#""target-cpu"="znver4" "target-features"="-avx512f""#,
            Some(2),
        ),
        (r#""target-cpu"="haswell" "target-features"="-avx""#, None),
        (r#""target-features"="+fma""#, Some(2)),
        (r#""target-features"="+avx512f,-evex512""#, Some(2)),
        (r#""target-cpu"="k8""#, None),
    ];
    for (attributes, count) in expected {
        let body = "{\n  ret <8 x i64> %v\n}\n";
        let text = format!("define <8 x i64> @f(<8 x i64> %v) {attributes} {body}");
        let signature = function(&text).signature;
        let passing = count.map(|count| Passing::Vector { count });
        assert_eq!(signature.passing(0), passing, "{attributes}");
        assert_eq!(signature.vector_results, count, "{attributes}");
    }
}
