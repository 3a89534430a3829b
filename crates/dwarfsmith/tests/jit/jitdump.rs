//! What a `Jitdump` refuses. perf itself checks what it writes, in `xtask/src/checks/jit`.

use std::io::ErrorKind;

use dwarfsmith::{Jitdump, Linkage, Module, Options, RangeBuilder, Registration, Target};

use crate::{RELAY, double, load, take_turn};

#[test]
fn a_mistake_leaves_the_file_as_it_was() {
    let _turn = take_turn();
    let folder = tempfile::tempdir().unwrap();
    let mut jitdump = Jitdump::create(&folder).unwrap();
    let program = load(RELAY, double).unwrap();
    jitdump.record(program.loaded.registration()).unwrap();
    let path = folder
        .path()
        .join(format!("jit-{}.dump", std::process::id()));
    let before = std::fs::read(&path).unwrap();
    assert!(before.windows(6).any(|bytes| bytes == b"entry\0"));

    let error = Jitdump::create(&folder).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::WouldBlock);
    let error = jitdump.record(&Registration::new(vec![1, 2])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);

    let mut module = Module::new(Target::host().unwrap());
    let symbol = module.declare_function("absent", Linkage::External);
    let ranges = RangeBuilder::new(symbol, None, &[0; 4]);
    module.define(ranges).unwrap();
    let image = module.write_image(&Options::default(), |_| Some(0x1000));
    let error = jitdump.record(&Registration::new(image.unwrap()));
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("`absent` at 0x1000")
    );
    assert_eq!(std::fs::read(&path).unwrap(), before);
}
