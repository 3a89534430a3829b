//! How code reaches memory: in which address space, in what order, and atomically among which
//! threads.

keywords! {
    /// An address space. Only a GPU has more than the generic space, into which each of the others
    /// is mapped.
    Space {
        Generic = "generic",
        Global = "global",
        /// Each block of threads has its own copy.
        Shared = "shared",
        Constant = "constant",
        /// Each thread has its own copy.
        Local = "local",
    }
}

keywords! {
    /// The memory ordering of an access, from the weakest to the strongest.
    Order {
        Plain = "plain",
        Volatile = "volatile",
        /// The access is atomic, and unordered with other accesses.
        Relaxed = "relaxed",
        /// Only an [`Atomic`] operation can have this order.
        Acquire = "acquire",
        /// Only an [`Atomic`] operation can have this order.
        Release = "release",
        /// The access is atomic. A load acquires, and a store releases.
        AcquireRelease = "acq_rel",
        Sequential = "seq_cst",
    }
}

keywords! {
    /// The threads that an atomic access is ordered with: LLVM's synchronisation scope.
    Threads {
        System = "system",
        Device = "device",
        Block = "block",
        /// Only the running thread and its signal handlers.
        Own = "thread",
    }
}

/// How a load, store or atomic operation reaches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub order: Order,
    pub space: Space,
    pub among: Threads,
}

impl Access {
    /// An ordinary access, which the compiler may move or remove.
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
    /// An atomic read-modify-write operation, or a fence. Most take an address and a value, combine
    /// the value with what memory holds, and return what it held.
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
        /// `fmax` and `fmin` prefer a number to NaN.
        FMax = "fmax",
        FMin = "fmin",
        /// `fmaximum` and `fminimum` prefer NaN, and take -0 as less than +0.
        FMaximum = "fmaximum",
        FMinimum = "fminimum",
        /// Takes an address, the value expected there and its replacement. It never fails
        /// spuriously.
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
