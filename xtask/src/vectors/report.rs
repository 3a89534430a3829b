//! Describes the first round in which a function stores other bytes than llc's code does.

use std::fmt::Write;

use super::function::{Access, Function};
use super::inputs::ROUND_BYTES;

/// `ours` and `theirs` have a line for each round, with the output as hexadecimal words.
pub(super) fn difference(
    function: &Function,
    inputs: &[u8],
    ours: &[&str],
    theirs: &[&str],
) -> String {
    let mut report = function.definition();
    let Some(round) = ours.iter().zip(theirs).position(|(a, b)| a != b) else {
        return report + "It differs only when the functions before it have run.\n";
    };
    let input = &inputs[round * ROUND_BYTES..];
    for load in &function.loads {
        writeln!(report, "{:>12} {}", load.value.name, lanes(load, input)).unwrap();
    }
    let ours = bytes(ours[round]);
    let theirs = bytes(theirs[round]);
    let differs = |store: &&Access| lanes(store, &ours) != lanes(store, &theirs);
    let Some(store) = function.stores.iter().find(differs) else {
        return report + "It stores beyond the end of a result.\n";
    };
    for (author, output) in [("our", &ours), ("llc's", &theirs)] {
        let label = format!("{author} {}", store.value.name);
        writeln!(report, "{label:>12} {}", lanes(store, output)).unwrap();
    }
    report
}

fn bytes(line: &str) -> Vec<u8> {
    let word = |digits| u64::from_str_radix(digits, 16).expect("the driver prints words");
    let words = line.split_whitespace().map(word);
    words.flat_map(u64::to_le_bytes).collect()
}

/// The lanes of a value in memory, in hexadecimal.
fn lanes(access: &Access, memory: &[u8]) -> String {
    let ty = access.value.ty;
    let mut text = String::new();
    for lane in memory[access.offset..][..ty.bits() / 8].chunks(ty.lane.bits() / 8) {
        text.extend(lane.iter().rev().map(|byte| format!("{byte:02x}")));
        text.push(' ');
    }
    text
}
