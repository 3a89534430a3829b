//! How code reaches memory: in which address space, in what order, and atomically among which threads.

keywords! {
    /// An address space. Only a GPU has any but the first, in which each of the others has a window.
    Space {
        Generic = "generic",
        Global = "global",
        /// One copy for each block of threads.
        Shared = "shared",
        Constant = "constant",
        /// One copy for each thread.
        Local = "local",
    }
}

keywords! {
    /// How much freedom the compiler has with a memory access.
    Order {
        Plain = "plain",
        Volatile = "volatile",
        /// Atomic, and unordered with other accesses.
        Relaxed = "relaxed",
        /// This and the next are for [`Atomic`] operations only.
        Acquire = "acquire",
        Release = "release",
        /// Atomic: a load acquires, and a store releases.
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

keywords! {
    /// The threads that an atomic access is ordered with.
    Threads {
        System = "system",
        Device = "device",
        Block = "block",
        /// Its own, and its signal handlers.
        Own = "thread",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub order: Order,
    pub space: Space,
    pub among: Threads,
}

impl Access {
    pub const PLAIN: Self = Self {
        order: Order::Plain,
        space: Space::Generic,
        among: Threads::System,
    };

    pub fn is_atomic(self) -> bool {
        self.order >= Order::Relaxed
    }
}

keywords! {
    /// Most take an address and a value, combine the value with what is there, and give what was there.
    Atomic {
        Exchange = "xchg",
        Add = "add",
        Sub = "sub",
        And = "and",
        Nand = "nand",
        Or = "or",
        Xor = "xor",
        SMax = "max",
        SMin = "min",
        UMax = "umax",
        UMin = "umin",
        /// Counts up to the value, and then starts again from zero.
        Increment = "uinc_wrap",
        /// Counts down to zero, and then starts again from the value.
        Decrement = "udec_wrap",
        /// Subtracts, unless that would go below zero.
        SubIfEnough = "usub_cond",
        SaturatingSub = "usub_sat",
        FAdd = "fadd",
        FSub = "fsub",
        /// This and the next prefer a number to NaN.
        FMax = "fmax",
        FMin = "fmin",
        /// This and the next prefer NaN, and take -0 as less than +0.
        FMaximum = "fmaximum",
        FMinimum = "fminimum",
        /// Takes an address, the value expected there and its replacement. It never fails spuriously.
        CompareExchange = "cmpxchg",
        /// Takes and gives nothing.
        Fence = "fence",
    }
}

impl Atomic {
    pub fn is_floating(self) -> bool {
        (Self::FAdd..=Self::FMinimum).contains(&self)
    }
}
