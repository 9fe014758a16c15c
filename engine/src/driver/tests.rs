use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::*;

fn c_type(ty: &str) -> String {
    match (ty.strip_prefix("*const "), ty.strip_prefix("*mut "), ty) {
        (Some(pointee), ..) => format!("{} const *", c_type(pointee)),
        (_, Some(pointee), _) => format!("{} *", c_type(pointee)),
        (.., "usize") => "size_t".into(),
        (.., "c_uint") => "unsigned".into(),
        _ => ty.trim_start_matches("c_").into(),
    }
}

#[test]
#[ignore = "needs the CUDA headers: run `cargo xtask test`"]
fn signatures_and_constants_match_cuda_h() {
    let mut source = String::from("#include <cuda.h>\n");
    let mut require =
        |condition: String| source += &format!("_Static_assert({condition}, \"{condition}\");\n");
    for (name, value) in CONSTANTS {
        require(format!("{name} == {value}"));
    }
    for (name, parameters) in SIGNATURES {
        let types: Vec<_> = parameters.iter().map(|(ty, _)| c_type(ty)).collect();
        require(format!("_Generic(&{name}, CUresult (*)({}): 1, default: 0)", types.join(", ")));
        parameters
            .iter()
            .for_each(|(ty, size)| require(format!("sizeof({}) == {size}", c_type(ty))));
    }
    for (name, _) in SIGNATURES {
        source += &format!("#ifdef {name}\n#error {name} is exported under another name\n#endif\n");
    }

    let include =
        Path::new(&std::env::var_os("CUDA_PATH").expect("CUDA_PATH is set")).join("include");
    let mut compiler = Command::new("cc");
    let mut compiler = compiler
        .args(["-fsyntax-only", "-xc", "-", "-I"])
        .arg(include)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success());
}

#[test]
fn without_a_context_a_copier_says_what_is_needed() {
    extern "C" fn not_initialised() -> CUresult {
        CUresult::CUDA_ERROR_NOT_INITIALIZED
    }
    let new_copier = |lacking: &'static std::ffi::CStr| {
        let resolver = move |name: &_| {
            if name == lacking { ptr::null() } else { not_initialised as *const c_void }
        };
        // SAFETY: a C function may ignore its arguments.
        unsafe { crate::Copier::new(&Driver::from_resolver(resolver).unwrap()) }.unwrap_err()
    };
    assert!(
        new_copier(c"")
            .to_string()
            .starts_with("no CUDA context is current on this thread: CUDA_ERROR_NOT_INITIALIZED")
    );
    assert_eq!(new_copier(c"cuLaunchKernel"), InitError::MissingFunction("cuLaunchKernel"));
}
