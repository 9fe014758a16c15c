//! How a table finds its functions in a library.

use core::ffi::c_void;
use std::format;

use super::Library;

/// What `c_functions!` records of a signature.
pub struct Function {
    pub name: &'static str,
    /// Empty if the function has no per-thread twin.
    pub twin_suffix: &'static str,
    /// Empty, unless the function is one form of a symbol whose ABI has changed. Then it has that
    /// symbol, the first version with this form, and the first without it.
    pub form: &'static [(&'static str, i32, i32)],
}

impl Function {
    fn symbol(&self) -> &'static str {
        self.form.first().map_or(self.name, |form| form.0)
    }

    /// Whether one of `functions` has an address, and goes by `name` or is a form of it.
    pub fn is_among(functions: &[Self], addresses: &[Option<fn()>], name: &str) -> bool {
        functions.iter().zip(addresses).any(|(function, address)| {
            address.is_some() && (function.name == name || function.symbol() == name)
        })
    }
}

impl Library {
    /// Fills in the address of each function that this library has.
    pub fn resolve(&self, functions: &[Function], addresses: &mut [Option<fn()>]) {
        for (function, address) in functions.iter().zip(addresses) {
            let suffix = if self.is_per_thread { function.twin_suffix } else { "" };
            let Some(found) = self.function(&format!("{}{suffix}", function.symbol())) else {
                continue;
            };
            if function.form.iter().all(|&(_, since, until)| (since..until).contains(&self.version))
            {
                // SAFETY: the address is not null, and is cast to its real type before any call.
                *address =
                    Some(unsafe { core::mem::transmute::<*mut c_void, fn()>(found.as_ptr()) });
            }
        }
    }
}
