//! Compiles the engine's kernels to PTX with NVRTC 11.8, so that drivers from CUDA 11.8 load them.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;

use crate::{Result, sets};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Create = unsafe extern "C" fn(
    *mut Program,
    *const c_char,
    *const c_char,
    c_int,
    Strings,
    Strings,
) -> c_int;
type Compile = unsafe extern "C" fn(Program, c_int, Strings) -> c_int;
type GetSize = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type GetText = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// The path and the due contents of the PTX file.
pub fn regenerate() -> Result<(String, String)> {
    let source = CString::new(super::source("nvidia.cu")?)?;
    let folder = sets::nvrtc_11_8()?.join("lib");
    // SAFETY: the pinned libraries are NVIDIA's, and the signatures are those of `nvrtc.h`.
    let ptx = unsafe {
        // NVRTC asks for this one by its bare name.
        let _builtins = libloading::Library::new(folder.join("libnvrtc-builtins.so.11.8"))?;
        let nvrtc = libloading::Library::new(folder.join("libnvrtc.so.11.2"))?;
        let mut program = ptr::null_mut();
        nvrtc.get::<Create>(b"nvrtcCreateProgram")?(
            &mut program,
            source.as_ptr(),
            c"all.cu".as_ptr(),
            0,
            ptr::null(),
            ptr::null(),
        );
        let text = |function: &str| -> Result<String> {
            let mut size = 1;
            nvrtc.get::<GetSize>(format!("{function}Size").as_bytes())?(program, &mut size);
            let mut bytes = vec![0; size];
            nvrtc.get::<GetText>(function.as_bytes())?(program, bytes.as_mut_ptr());
            Ok(CString::from_vec_with_nul(bytes)?.into_string()?)
        };
        let options = [c"--gpu-architecture=compute_50".as_ptr(), c"--std=c++17".as_ptr()];
        if nvrtc.get::<Compile>(b"nvrtcCompileProgram")?(program, 2, options.as_ptr()) != 0 {
            return Err(
                format!("the kernels do not compile:\n{}", text("nvrtcGetProgramLog")?).into()
            );
        }
        text("nvrtcGetPTX")?
    };
    let body =
        ptx.find(".version").map(|start| ptx[start..].trim_end()).ok_or("NVRTC gave no PTX")?;
    let notice =
        "// Compiled from the .cu files by NVRTC 11.8. Do not edit: run `cargo xtask generate`.";
    Ok((format!("{}/all.ptx", super::FOLDER), format!("{notice}\n\n{body}\n")))
}
