//! Which symbol each method of a table calls, for each version of a library and each kind of table.

#![cfg(feature = "load")]

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::{Arc, Mutex};

use gpu_memcpy_sys::{cuda, cudart};

/// Each stand-in returns a status that tells which one it is, and what it got as its stream.
extern "C" fn with_fail_index(
    _: usize,
    _: usize,
    index: &mut usize,
    _: u64,
    stream: usize,
) -> usize {
    *index = usize::MAX;
    12_000 + stream
}

extern "C" fn without_fail_index(_: usize, _: usize, _: u64, stream: usize) -> usize {
    13_000 + stream
}

extern "C" fn status<const STATUS: u32>() -> u32 {
    STATUS
}

extern "C" fn version<const VERSION: i32>(out: &mut i32) -> u32 {
    *out = VERSION;
    0
}

fn resolver(symbols: &[(&'static CStr, *const ())]) -> impl Fn(&CStr) -> *const c_void + use<> {
    let symbols: Vec<_> =
        symbols.iter().map(|(name, address)| (*name, address.expose_provenance())).collect();
    move |wanted| match symbols.iter().find(|symbol| symbol.0 == wanted) {
        Some(symbol) => std::ptr::with_exposed_provenance(symbol.1),
        None if [c"cuMemcpy2D_v2", c"cuMemcpy3D_v2", c"cudaMemcpy3DPeer"].contains(&wanted) => {
            status::<1> as _
        }
        None => null(),
    }
}

#[test]
fn a_batch_calls_the_form_that_the_library_has() {
    for (get_version, batch, expected) in [
        (version::<12090> as _, with_fail_index as _, 12_007),
        (version::<13000> as _, without_fail_index as _, 13_007),
        // With no version to go by, neither form is safe to call.
        (null(), without_fail_index as _, 801),
    ] {
        let symbols = [(c"cudaRuntimeGetVersion", get_version), (c"cudaMemcpy3DBatchAsync", batch)];
        let runtime = unsafe { cudart::Runtime::from_resolver(resolver(&symbols)) }.unwrap();
        assert_eq!(
            unsafe { runtime.memcpy_3d_batch(&mut [Default::default()], 7 as _) }.0,
            expected
        );
        assert_eq!(runtime.has("cudaMemcpy3DBatchAsync"), expected != 801);
        assert_eq!(runtime.has("cudaMemcpy3DBatchAsync_v12080"), expected == 12_007);
    }

    let symbols = [
        (c"cuMemcpy3DBatchAsync", with_fail_index as _),
        (c"cuMemcpy3DBatchAsync_v2", without_fail_index as _),
    ];
    for (count, expected) in [801, 12_007, 13_007].into_iter().enumerate() {
        let driver = unsafe { cuda::Driver::from_resolver(resolver(&symbols[..count])) }.unwrap();
        assert_eq!(
            unsafe { driver.memcpy_3d_batch(&mut [Default::default()], 7 as _) }.0,
            expected
        );
    }
}

#[test]
fn a_per_thread_table_calls_twins_and_never_falls_back() {
    let symbols =
        [(c"cuMemcpy2D_v2_ptds", status::<2> as _), (c"cuCtxSynchronize", status::<3> as _)];
    let driver = unsafe { cuda::Driver::from_resolver(resolver(&symbols)) }.unwrap();
    let statuses = |table: &cuda::Driver| unsafe {
        [table.cuMemcpy2D_v2(null()), table.cuMemcpy3D_v2(null()), table.cuCtxSynchronize()]
            .map(u32::from)
    };
    assert_eq!([statuses(&driver), statuses(&driver.per_thread())], [[1, 1, 3], [2, 801, 3]]);
}

#[test]
fn proc_address_is_asked_for_the_forms_that_are_bound() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let record = requests.clone();
    let get = move |name: &CStr, version, flags| {
        record.lock().unwrap().push(format!("{} {version} {flags}", name.to_str().unwrap()));
        status::<0> as *const c_void
    };
    let driver = unsafe { cuda::Driver::from_proc_address(get) }.unwrap().per_thread();
    unsafe { driver.cuStreamQuery(null_mut()) }.result().unwrap();
    assert_eq!(driver.symbol(c"cuCtxCreate_v2"), None);
    for request in [
        "cuMemcpy2D 11080 1",
        "cuMemcpy2D 11080 2",
        "cuCtxSynchronize 11080 1",
        "cuMemcpy3DBatchAsync 12080 1",
        "cuMemcpy3DBatchAsync 13000 2",
    ] {
        assert!(requests.lock().unwrap().contains(&request.into()), "{request}");
    }
}
