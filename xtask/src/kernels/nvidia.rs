//! Compiles the kernels to PTX and to NVIDIA's machine code, with NVRTC.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use libloading::Library;

use crate::{Result, sets, shell};

/// The compute capabilities that get machine code. Each also serves the later GPUs of its major version.
pub const TARGETS: [u32; 5] = [75, 80, 90, 100, 120];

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
type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> c_int;

/// The path and the due contents of the PTX file. NVRTC 11.8 makes it, so that drivers from CUDA 11.8 load it.
pub fn ptx() -> Result<(String, String)> {
    let libraries = ["libnvrtc-builtins.so.11.8", "libnvrtc.so.11.2"];
    let ptx = compile(&sets::nvrtc_11_8()?, libraries, "compute_50", "nvrtcGetPTX")?;
    let ptx = CString::from_vec_with_nul(ptx)?.into_string()?;
    let body =
        ptx.find(".version").map(|start| ptx[start..].trim_end()).ok_or("NVRTC gave no PTX")?;
    // The compiler's comments and indentation would only make the package larger.
    let lines =
        body.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    let body = lines
        .map(|line| line.replace(" \t", " ").replace(", ", ","))
        .collect::<Vec<_>>()
        .join("\n");
    let notice =
        "// Compiled from the .cu files by NVRTC 11.8. Do not edit: run `cargo xtask generate`.";
    Ok((format!("{}/generated/all.ptx", super::FOLDER), format!("{notice}\n\n{body}\n")))
}

/// The path and the due contents of the fatbin. Drivers from CUDA 12.4 can unpack it and load it.
pub fn machine_code() -> Result<(String, Vec<u8>)> {
    let (tools, folder) = (sets::nvrtc_12_9()?, tempfile::tempdir()?);
    let mut fatbinary = Command::new(tools.join("bin/fatbinary"));
    fatbinary.args(["--create=all", "--64", "--compress-all", "--compress-mode=size"]);
    for target in TARGETS {
        let libraries = ["libnvrtc-builtins.so.12.9", "libnvrtc.so.12"];
        let cubin = compile(&tools, libraries, &format!("sm_{target}"), "nvrtcGetCUBIN")?;
        fs::write(folder.path().join(format!("{target}.cubin")), cubin)?;
        fatbinary.arg(format!("--image3=kind=elf,sm={target},file={target}.cubin"));
    }
    shell::capture(fatbinary.current_dir(&folder))?;
    Ok((format!("{}/generated/nvidia.fatbin", super::FOLDER), fs::read(folder.path().join("all"))?))
}

/// Compiles the source, and returns the output that the function `getter` of NVRTC gives.
fn compile(
    tools: &Path,
    [builtins, nvrtc]: [&str; 2],
    architecture: &str,
    getter: &str,
) -> Result<Vec<u8>> {
    let source = CString::new(super::source("nvidia.cu")?)?;
    let architecture = CString::new(format!("--gpu-architecture={architecture}"))?;
    // SAFETY: the pinned libraries are NVIDIA's, and the signatures are those of `nvrtc.h`.
    unsafe {
        // NVRTC asks for its builtins by their bare name, so they must be loaded already.
        let _builtins = Library::new(tools.join("lib").join(builtins))?;
        let nvrtc = Library::new(tools.join("lib").join(nvrtc))?;
        let mut program = ptr::null_mut();
        nvrtc.get::<Create>(b"nvrtcCreateProgram")?(
            &mut program,
            source.as_ptr(),
            c"all.cu".as_ptr(),
            0,
            ptr::null(),
            ptr::null(),
        );
        let output = |function: &str| -> Result<Vec<u8>> {
            let mut size = 1;
            nvrtc.get::<GetSize>(format!("{function}Size").as_bytes())?(program, &mut size);
            let mut bytes = vec![0; size];
            nvrtc.get::<GetBytes>(function.as_bytes())?(program, bytes.as_mut_ptr());
            Ok(bytes)
        };
        let options = [architecture.as_ptr(), c"--std=c++17".as_ptr()];
        if nvrtc.get::<Compile>(b"nvrtcCompileProgram")?(program, 2, options.as_ptr()) != 0 {
            let log = String::from_utf8(output("nvrtcGetProgramLog")?)?;
            return Err(format!("the kernels do not compile:\n{log}").into());
        }
        output(getter)
    }
}
