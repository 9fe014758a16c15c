//! For the matrix: `loaded API PATH FUNCTION...` loads a library and says how it went.

use gpu_memcpy_sys::{LoadError, Operand, Transfer, cuda, cudart, hip};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [api, path, functions @ ..] = &arguments[..] else {
        return eprintln!("usage: loaded API PATH FUNCTION...");
    };
    let mut bytes = [0_u8; 2];
    let buffer = Operand::host_mut(&mut bytes);
    let copy = Transfer::of::<u8>(buffer, buffer.at([1, 0, 0]), [1; 3]).unwrap();
    let report = |has: &dyn Fn(&str) -> bool, status: &dyn std::fmt::Display| {
        let lacking: Vec<_> = functions.iter().filter(|name| !has(name)).cloned().collect();
        println!("lacks [{}]\na copy returns {status}", lacking.join(" "));
    };
    // SAFETY: the library is the vendor's, and the copy is within `bytes`.
    let loaded: Result<(), LoadError> = unsafe {
        match api.as_str() {
            "cuda" => cuda::Driver::load_from(path)
                .map(|table| report(&|name| table.has(name), &table.cuMemcpy3D_v2(&copy.into()))),
            "hip" => hip::Runtime::load_from(path).map(|table| {
                report(&|name| table.has(name), &table.hipDrvMemcpy3D(&copy.try_into().unwrap()))
            }),
            _ => cudart::Runtime::load_from(path).map(|table| {
                report(&|name| table.has(name), &table.cudaMemcpy3D(&copy.try_into().unwrap()))
            }),
        }
    };
    if let Err(error) = loaded {
        println!("refused: {error}");
    }
}
