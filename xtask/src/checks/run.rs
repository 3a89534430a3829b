//! Checks that our code computes what clang's does.

use crate::Result;
use crate::expectation::same_text;
use crate::fixture::{Check, has_extension};
use crate::process::Tool;
use crate::workshop::Workshop;

pub(super) fn beside_clang(workshop: &Workshop, check: &Check, version: u8) -> Result {
    let reference = if has_extension(&workshop.fixture.path, "dsir") {
        None
    } else {
        Some(
            workshop
                .launcher(&workshop.reference_program()?, &[])
                .text()?,
        )
    };
    if reference.as_ref().is_none_or(String::is_empty) && !check.expectation.has_patterns() {
        return Err("there is no output to compare with".into());
    }
    for linker in workshop.linkers() {
        let output = workshop
            .launcher(&workshop.our_program(linker, version)?, &[])
            .text()?;
        check.expectation.check_patterns(&output)?;
        if let Some(reference) = &reference {
            same_text(
                &format!("LLVM's program (<) and ours (>), linked by {linker}, differ"),
                reference,
                &output,
            )?;
        }
    }
    Ok(())
}

/// The fixture is two units: the callees if `CALLEE` is defined, and otherwise their caller. We compile each in
/// turn, and another compiler the other.
pub(super) fn across_abi(workshop: &Workshop, check: &Check, version: u8) -> Result {
    let source = &workshop.fixture.path;
    let sides: [&[&str]; 2] = [&[], &["-DCALLEE"]];
    let [our_caller, our_callee] =
        sides.map(|side| workshop.our_object(&workshop.input(source, side)?, version));
    let (our_caller, our_callee) = (our_caller?, our_callee?);
    let run = |caller, callee| {
        workshop
            .launcher(&workshop.link("lld", &[caller, callee], &[])?, &[])
            .text()
    };
    let peers = if check.arguments.is_empty() {
        &["clang-22".into(), "gcc".into()]
    } else {
        &check.arguments[..]
    };
    for peer in peers
        .iter()
        .filter(|&peer| peer != "gcc" || workshop.fixture.emulated.is_none())
    {
        let [caller, callee] = sides.map(|side| workshop.their_object(peer, source, side));
        let (caller, callee) = (caller?, callee?);
        let reference = run(caller.clone(), callee.clone())?;
        if reference.is_empty() {
            return Err("there is no output to compare with".into());
        }
        same_text(
            &format!("when we call {peer}'s code"),
            &reference,
            &run(our_caller.clone(), callee)?,
        )?;
        same_text(
            &format!("when {peer}'s code calls ours"),
            &reference,
            &run(caller, our_callee.clone())?,
        )?;
    }
    Ok(())
}
