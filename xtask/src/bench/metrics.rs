//! The names of the metrics that several tables or charts share.

pub(super) const FIRING: &str = "Breakpoints that fire, %";
pub(super) const RIGHT_AT_BREAKPOINTS: &str = "Right readings at breakpoints, %";
pub(super) const WRONG_AT_BREAKPOINTS: &str = "Wrong readings at breakpoints, %";
pub(super) const RIGHT_AT_ALLOCATIONS: &str = "Right readings at allocations, %";
pub(super) const WRONG_AT_ALLOCATIONS: &str = "Wrong readings at allocations, %";
pub(super) const RUN_TIME: &str = "Run time, s";
pub(super) const COMPILE_TIME: &str = "Compile time, s";
pub(super) const COMPILE_CPU_TIME: &str = "CPU time to compile, s";
pub(super) const RELATIVE_RUN_TIME: &str = "Run time, against clang -O2";
pub(super) const RELATIVE_COMPILE_TIME: &str = "Compile time, against clang -O0";
