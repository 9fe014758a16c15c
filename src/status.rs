//! What the three status codes share.

macro_rules! status {
    ($status:ident, unsupported = $unsupported:ident) => {
        impl $status {
            /// `Ok` for success, or else `Err(self)`.
            #[inline]
            pub const fn result(self) -> Result<(), Self> {
                if self.0 == 0 { Ok(()) } else { Err(self) }
            }
        }

        impl core::fmt::Display for $status {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                let name = self.name().unwrap_or(concat!("unknown ", stringify!($status)));
                write!(f, "{name} ({})", self.0)
            }
        }

        impl core::error::Error for $status {}

        #[cfg(feature = "load")]
        impl crate::load::Unsupported for $status {
            const UNSUPPORTED: Self = Self::$unsupported;
        }
    };
}
