//! How a table finds its functions in a library.

use core::ffi::c_void;
use std::format;

use super::Library;

/// A function's address, which is cast to its real type when it is called.
#[derive(Clone, Copy)]
pub struct Address(pub *const c_void);

impl_send_sync!(Address);

/// What `c_functions!` records of a signature.
pub struct Function {
    pub name: &'static str,
    /// Empty if the function has no per-thread twin.
    pub twin_suffix: &'static str,
    /// Set only if the symbol's signature depends on the library's version.
    pub form: Option<Form>,
    /// A function of the same signature that returns "not supported". The table holds it if the
    /// library lacks the real one, so that no call has to check for null.
    pub fallback: Address,
}

/// One of the signatures that a symbol has had.
#[derive(Clone, Copy)]
pub struct Form {
    pub symbol: &'static str,
    /// The first version with this signature, and the first without it.
    pub since: i32,
    pub until: i32,
}

impl Function {
    fn symbol(&self) -> &'static str {
        self.form.map_or(self.name, |form| form.symbol)
    }

    /// Whether `name` is the function's name in this crate, or the symbol that it is exported as.
    pub fn has_name(&self, name: &str) -> bool {
        self.name == name || self.symbol() == name
    }
}

impl Library {
    pub fn find(&self, function: &Function) -> Option<Address> {
        let suffix = if self.is_per_thread { function.twin_suffix } else { "" };
        let found = self.function(&format!("{}{suffix}", function.symbol()))?;
        let has_form =
            function.form.is_none_or(|form| (form.since..form.until).contains(&self.version));
        has_form.then_some(Address(found.as_ptr()))
    }

    pub fn resolve(&self, functions: &[Function], addresses: &mut [Address]) {
        for (function, address) in functions.iter().zip(addresses) {
            *address = self.find(function).unwrap_or(function.fallback);
        }
    }
}
