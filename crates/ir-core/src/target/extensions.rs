//! The extensions of an instruction set that one function may use.

keywords! {
    /// An extension of a target's baseline, by its name in LLVM's `"target-features"`.
    Extension {
        Sse3 = "sse3",
        Ssse3 = "ssse3",
        Sse41 = "sse4.1",
        Sse42 = "sse4.2",
        Avx = "avx",
        Avx2 = "avx2",
        Fma = "fma",
        F16c = "f16c",
        Avx512 = "avx512f",
        Popcnt = "popcnt",
        Lzcnt = "lzcnt",
        Bmi = "bmi",
        Bmi2 = "bmi2",
        Aes = "aes",
        Pclmul = "pclmul",
        Sha = "sha",
        Simd128 = "simd128",
    }
}

/// A set of extensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions(u64);

impl Extensions {
    pub fn contains(self, extension: Extension) -> bool {
        self.0 >> extension as u32 & 1 != 0
    }

    pub fn insert(&mut self, extension: Extension) {
        self.0 |= 1 << extension as u32;
    }

    pub fn remove(&mut self, extension: Extension) {
        self.0 &= !(1 << extension as u32);
    }

    pub fn is_subset(self, other: Self) -> bool {
        self.0 & !other.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Extension> {
        let all = Extension::ALL.iter().copied();
        all.filter(move |&extension| self.contains(extension))
    }
}

impl FromIterator<Extension> for Extensions {
    fn from_iter<I: IntoIterator<Item = Extension>>(extensions: I) -> Self {
        let mut set = Self::default();
        for extension in extensions {
            set.insert(extension);
        }
        set
    }
}
