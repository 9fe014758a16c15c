//! Where the runtime lives, and which copy of it the driver can run.

use super::{Runtime, cudaError_t};
use crate::load::{Library, Vendor, Verdict};

pub static VENDOR: Vendor = Vendor {
    title: "the CUDA runtime",
    advice: "Install the CUDA toolkit 11.8 or later and set CUDA_PATH to it.",
    names: if cfg!(windows) {
        &["cudart64_13.dll", "cudart64_12.dll", "cudart64_110.dll"]
    } else {
        &["libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"]
    },
    last_names: if cfg!(windows) { &[] } else { &["libcudart.so"] },
    variables: &["CUDA_PATH", "CUDA_HOME"],
    folders: if cfg!(windows) {
        &[]
    } else {
        &[
            "/usr/local/cuda/lib64",
            "/usr/local/cuda-13/lib64",
            "/usr/local/cuda-12/lib64",
            "/usr/local/cuda-11/lib64",
            "/opt/cuda/lib64",
        ]
    },
    required: &["cudaMemcpy3DPeer"],
    assess,
};

unsafe fn assess(library: &Library) -> Verdict {
    let table = Runtime::new(library.clone());
    let (mut runtime, mut driver) = (0, 0);
    // SAFETY: the caller vouches for the library, and both outputs are valid for a write.
    let statuses = unsafe {
        [table.cudaRuntimeGetVersion(&mut runtime), table.cudaDriverGetVersion(&mut driver)]
    };
    if statuses.contains(&cudaError_t::cudaErrorStubLibrary) {
        return Verdict::Refused("it runs on the toolkit's link-time stub, not on a driver".into());
    }
    // A driver runs every runtime of its own major version, and older ones.
    let is_runnable = statuses == [cudaError_t::cudaSuccess; 2] && runtime / 1000 <= driver / 1000;
    if is_runnable { Verdict::Good(runtime) } else { Verdict::LastResort(runtime) }
}
