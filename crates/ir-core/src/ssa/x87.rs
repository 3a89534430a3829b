//! The x87 instructions, to which legalisation lowers `f80` arithmetic.

keywords! {
    /// An operation on the x87's stack of `f80`s, and on memory. Arithmetic replaces its operands
    /// by the result.
    X87 {
        Push = "push",
        PushSingle = "push_single",
        PushDouble = "push_double",
        /// Reads an `i64`.
        PushInteger = "push_integer",
        Pop = "pop",
        PopSingle = "pop_single",
        PopDouble = "pop_double",
        Add = "fadd",
        Sub = "fsub",
        Mul = "fmul",
        Div = "fdiv",
        Sqrt = "fsqrt",
        /// Pops two numbers, and notes in the status word how the upper compares with the lower.
        Compare = "compare",
        StoreStatus = "store_status",
        /// Writes an `i64`, which is rounded in the current mode.
        PopInteger = "pop_integer",
    }
}
