use core::fmt;
use std::string::String;
use std::vec::Vec;

/// No usable library was found. It displays each attempt, why it failed, and what to do.
#[derive(Clone)]
pub struct LoadError {
    pub(super) title: &'static str,
    /// What was tried, and why it failed.
    pub(super) attempts: Vec<(String, String)>,
    pub(super) advice: &'static str,
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "cannot load {}. Tried:", self.title)?;
        for (origin, reason) in &self.attempts {
            // `dlerror` usually starts with the path itself.
            let reason = reason
                .strip_prefix(origin.as_str())
                .and_then(|rest| rest.strip_prefix(": "))
                .unwrap_or(reason);
            writeln!(f, "  {origin}: {reason}")?;
        }
        f.write_str(self.advice)
    }
}

/// The same as `Display`, because this is what `unwrap` and `main` print.
impl fmt::Debug for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for LoadError {}
