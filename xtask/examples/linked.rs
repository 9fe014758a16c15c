//! For the matrix: calls an extern of the library that a feature links.

fn main() {
    // SAFETY, each time: an all-zero descriptor copies nothing.
    #[cfg(feature = "link-cuda")]
    println!("a copy returns {}", unsafe { gpu_memcpy_sys::cuMemcpy3D_v2(&Default::default()) });
    #[cfg(feature = "link-cudart")]
    println!("a copy returns {}", unsafe { gpu_memcpy_sys::cudaMemcpy3DPeer(&Default::default()) });
    #[cfg(feature = "link-hip")]
    println!("a copy returns {}", unsafe {
        gpu_memcpy_sys::hipDrvMemcpy3D(&mut Default::default() as *mut _)
    });
}
