//! Each of these must fail with the error that it names. `cargo xtask matrix` has rustdoc check the codes.
//!
//! A buffer cannot be both sides.
//! ```compile_fail,E0502
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(c: &Copier, s: &cudarc::driver::CudaStream, b: &mut cudarc::driver::CudaSlice<u8>, l: Layout) {
//!     let _ = c.copy(s, Source::new(&*b, l.clone()), Target::new(b, l));
//! }
//! ```
//!
//! A source cannot outlive its buffer.
//! ```compile_fail,E0505
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(c: &Copier, s: &cudarc::driver::CudaStream, b: Vec<u8>, l: Layout) {
//!     let source = Source::new(&b, l);
//!     drop(b);
//!     let _ = c.to_vec(s, source);
//! }
//! ```
//!
//! A buffer cannot be read while a target borrows it.
//! ```compile_fail,E0502
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(c: &Copier, s: &cudarc::driver::CudaStream, mut b: Vec<u8>, l: Layout) {
//!     let target = Target::new(&mut b, l);
//!     let _ = c.fill(s, target, b[0]);
//! }
//! ```
//!
//! Indices cannot change once they are checked.
//! ```compile_fail,E0506
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(c: &Copier, s: &cudarc::driver::CudaStream, b: Vec<u8>, l: Layout) {
//!     let mut indices = [0];
//!     let source = Source::new(&b, l).select(0, &indices);
//!     indices[0] = 1 << 40;
//!     let _ = c.to_vec(s, source);
//! }
//! ```
//!
//! A shared view cannot be written.
//! ```compile_fail,E0277
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(mut b: cudarc::driver::CudaView<'_, u8>, l: Layout) {
//!     let _ = Target::<u8>::new(&mut b, l);
//! }
//! ```
//!
//! An element cannot have padding, which is not initialised.
//! ```compile_fail,E0277
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(b: Vec<(u8, u32)>, l: Layout) {
//!     let _ = Source::new(&b, l);
//! }
//! ```
//!
//! A gather by indices may write zeros, and a scatter may mix the bytes of two elements.
//! ```compile_fail,E0277
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(b: Vec<std::num::NonZeroU8>, l: Layout) {
//!     let _ = Source::new(&b, l).select_by(0..1, &[0_u32]);
//! }
//! ```
//! ```compile_fail,E0277
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(mut b: Vec<char>, l: Layout) {
//!     let _ = Target::new(&mut b, l).select_by(0..1, &[0_u32]);
//! }
//! ```
//!
//! A scatter cannot write its own indices.
//! ```compile_fail,E0502
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(mut b: cudarc::driver::CudaSlice<u32>, l: Layout) {
//!     let _ = Target::<u32>::new(&mut b, l).select_by(0..1, &b);
//! }
//! ```
//!
//! No safe code can make another type a buffer.
//! ```compile_fail,E0277
//! struct Forged;
//! impl gpu_memcpy::cudarc_0_19::Buffer<u8> for Forged {}
//! ```
//!
//! A library's buffer can only be given to that library's copier.
//! ```compile_fail,E0277
//! fn f(on_gpu: &cudarc::driver::CudaSlice<u8>) {
//!     gpu_memcpy::host::to_vec::<u8>(on_gpu);
//! }
//! ```
