//! Compares another struct's layout with a bound struct's.

use core::fmt;

/// Asserts, in a test, that your struct has the layout of one of this crate's.
///
/// List every field of this crate's struct, with your name for it after a colon if the names differ.
///
/// ```
/// use gpu_memcpy_sys::{assert_same_layout, cudaPitchedPtr};
///
/// #[repr(C)]
/// struct Mine {
///     ptr: *mut u8,
///     pitch: usize,
///     width: usize,
///     height: usize,
/// }
///
/// assert_same_layout!(Mine, cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height });
/// ```
///
/// A list that leaves out a field does not compile:
///
/// ```compile_fail
/// # use gpu_memcpy_sys::{assert_same_layout, cudaPitchedPtr};
/// assert_same_layout!(cudaPitchedPtr, cudaPitchedPtr { ptr, pitch, xsize });
/// ```
///
/// # Panics
/// The sizes or the alignments differ, or a field's offset or size does. The message has every difference, with both
/// numbers. The types of fields are not compared, and a field that is itself a struct needs an assertion of its own.
#[macro_export]
macro_rules! assert_same_layout {
    ($yours:ty, $ours:path { $($field:ident $(: $your_field:tt)?),+ $(,)? }) => {{
        // The compiler demands every field of this literal, and names any field that is missing.
        let _ = || {
            type Bound = $ours;
            Bound { $($field: $crate::same_layout::any_value()),+ }
        };
        $crate::same_layout::assert_equal(
            [
                $crate::same_layout::Measured::of_struct::<$yours>(::core::stringify!($yours)),
                $crate::same_layout::Measured::of_struct::<$ours>(::core::stringify!($ours)),
            ],
            &[$([
                $crate::assert_same_layout!(@measure $yours, $($your_field)? $field),
                $crate::assert_same_layout!(@measure $ours, $field),
            ]),+],
        )
    }};
    (@measure $owner:ty, $field:tt $($_default:tt)?) => {
        $crate::same_layout::Measured::of_field(
            ::core::stringify!($field),
            ::core::mem::offset_of!($owner, $field),
            |owner: &$owner| &raw const owner.$field,
        )
    };
}

/// This function only gives a field's value its type. It is never called.
pub fn any_value<T>() -> T {
    unreachable!()
}

/// A struct or a field, with two of its quantities in bytes.
#[derive(Debug)]
pub struct Measured {
    name: &'static str,
    quantities: [(&'static str, usize); 2],
}

impl Measured {
    pub fn of_struct<T>(name: &'static str) -> Self {
        Self { name, quantities: [("size", size_of::<T>()), ("alignment", align_of::<T>())] }
    }

    /// The function only names the field's type. It is never called.
    pub fn of_field<T, F>(name: &'static str, offset: usize, _: fn(&T) -> *const F) -> Self {
        Self { name, quantities: [("offset", offset), ("size", size_of::<F>())] }
    }
}

/// Each pair holds the user's struct or field, and then this crate's.
#[track_caller]
pub fn assert_equal(structs: [Measured; 2], fields: &[[Measured; 2]]) {
    let pairs = || fields.iter().chain([&structs]);
    let [yours, ours] = &structs;
    assert!(
        pairs().all(|[yours, ours]| yours.quantities == ours.quantities),
        "{} does not have the layout of {}:{}",
        yours.name,
        ours.name,
        Differences(pairs())
    );
}

struct Differences<I>(I);

impl<'a, I: Iterator<Item = &'a [Measured; 2]> + Clone> fmt::Display for Differences<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for [yours, ours] in self.0.clone() {
            for ((quantity, found), (_, expected)) in yours.quantities.iter().zip(&ours.quantities)
            {
                if found != expected {
                    let [yours, ours] = [yours.name, ours.name];
                    write!(
                        f,
                        "\n  your {yours} has {quantity} {found}, but our {ours} has {expected}"
                    )?;
                }
            }
        }
        Ok(())
    }
}
