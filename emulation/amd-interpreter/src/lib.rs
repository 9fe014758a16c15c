//! Runs AMD machine code on the CPU, for the stand-in in `emulation/hsa`. `llvm-objdump` decodes it.
//!
//! It knows the instructions that the engine's kernels use. An unknown instruction, a misaligned access and
//! a race in shared memory are errors. Every instruction ends at once, so waits and caches are not tested.

mod floats;
mod instruction;
mod kernel;
mod memory;
mod operand;
mod scalar;
mod shared;
mod vector;
mod wave;

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_void};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, ptr, slice};

pub use kernel::{Kernel, Sizes};

/// An error says what went wrong.
pub type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// Runs one kernel of a code object. It returns null, or else a message that is never freed.
///
/// # Safety
/// The name must be a C string, and the code must have `code_bytes` bytes and never move or change. The
/// rest is as for [`Kernel::run`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run_dispatch(
    name: *const c_char,
    code: *const u8,
    code_bytes: usize,
    arguments: *const c_void,
    sizes: &Sizes,
) -> *const c_char {
    // SAFETY: the caller's promise is the same.
    let result = unsafe {
        let kernel = decoded(
            &CStr::from_ptr(name).to_string_lossy(),
            slice::from_raw_parts(code, code_bytes),
        );
        kernel.and_then(|kernel| kernel.run(arguments, *sizes))
    };
    result
        .err()
        .map_or(ptr::null(), |error| CString::new(error.to_string()).unwrap_or_default().into_raw())
}

fn decoded(name: &str, code: &[u8]) -> Result<Arc<Kernel>> {
    static KERNELS: Mutex<BTreeMap<(usize, String), Arc<Kernel>>> = Mutex::new(BTreeMap::new());
    match KERNELS
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry((code.as_ptr().addr(), name.into()))
    {
        Entry::Occupied(known) => Ok(known.get().clone()),
        Entry::Vacant(place) => {
            eprintln!("interpreting the kernel `{name}`");
            Ok(place.insert(Kernel::parse(&disassemble(name, code)?)?.into()).clone())
        }
    }
}

fn disassemble(name: &str, code: &[u8]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, code)?;
    let mut objdump = Command::new(env::var_os("LLVM_OBJDUMP").ok_or("LLVM_OBJDUMP is not set")?);
    objdump.args([
        "-j",
        ".text",
        "-j",
        ".rodata",
        &format!("--disassemble-symbols={name},{name}.kd"),
    ]);
    let output = objdump.arg(file.path()).output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let listing = String::from_utf8(output.stdout)?;

    // The listing leaves out one field of the descriptor, whose address is also its place in the file.
    let label = listing.lines().find_map(|line| line.strip_suffix(&format!(" <{name}.kd>:")));
    let descriptor = usize::from_str_radix(label.ok_or("the kernel has no descriptor")?, 16)?;
    let count = code.get(descriptor + 52).ok_or("the descriptor is cut short")? >> 1 & 31;
    Ok(format!("{listing}.amdhsa_user_sgpr_count {count}\n"))
}
