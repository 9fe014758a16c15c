//! Calls of every function, with their effects checked. The three APIs mirror each other, so each
//! file here is compiled once for each API that has its functions.
//!
//! The module that includes the files calls `api!`, and supplies what they import from `super`.

pub mod signatures;

use std::collections::BTreeSet;
use std::sync::Mutex;

/// The names of all functions that `call!` has called.
pub static CALLED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// Defines macros for the API with this prefix. `$d` must be a dollar sign.
///
/// `status!(Name(…))` calls the function of that name, and `call!` also expects success. A `_v2`
/// after the name counts for the driver alone, and `node_call!` adds the context that it wants.
macro_rules! api {
    ($d:tt $prefix:ident $(, $v2:ident, $context:expr)?) => {
        macro_rules! status {
            (in $d table:expr, $d name:ident _v2 $d arguments:tt) => {
                pastey::paste! { status!(in $d table, [<$d name $($v2)?>] $d arguments) }
            };
            (in $d table:expr, $d name:ident $d arguments:tt) => {
                pastey::paste! {{
                    crate::surface::CALLED.lock().unwrap().insert(stringify!([<$prefix $d name>]));
                    #[allow(unused_unsafe, reason = "some callers are unsafe already")]
                    unsafe { $d table.[<$prefix $d name>] $d arguments }
                }}
            };
            ($d ($d call:tt)+) => { status!(in table(), $d ($d call)+) };
        }
        macro_rules! call {
            ($d ($d call:tt)+) => { status!($d ($d call)+).result().expect(stringify!($d ($d call)+)) };
        }
        macro_rules! node_call {
            ($d name:ident($d ($d argument:expr),*)) => { call!($d name($d ($d argument),* $(, $context)?)) };
        }
    };
}

/// Fails unless every function of `api` was called, apart from those that are `excused`.
pub fn assert_all_called(api: &str, sources: &[&str], excused: impl Fn(&str) -> bool) {
    let declared = sources.iter().flat_map(|source| source.split("pub fn ").skip(1));
    let called = CALLED.lock().unwrap().clone();
    let (done, left): (Vec<_>, Vec<_>) = declared
        .map(|rest| rest.split('(').next().unwrap())
        .partition(|name| called.contains(name));
    println!("{api}: called {} functions, and not {left:?}", done.len());
    assert!(!done.is_empty());
    assert_eq!(left.into_iter().filter(|name| !excused(name)).collect::<Vec<_>>(), [""; 0]);
}
