//! Each of these must fail with the error that it names.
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
//! An element cannot be a `bool`, because some bytes are not a valid `bool`.
//! ```compile_fail,E0277
//! use gpu_memcpy::{Layout, cudarc_0_19::*};
//! fn f(mut b: Vec<bool>, l: Layout) {
//!     let _ = Target::new(&mut b, l);
//! }
//! ```
//!
//! No other type can be a buffer.
//! ```compile_fail,E0277
//! struct Forged;
//! impl gpu_memcpy::cudarc_0_19::Buffer<u8> for Forged {}
//! ```
//!
//! The methods that seal the traits are private.
//! ```compile_fail,E0624
//! fn f(b: &impl gpu_memcpy::cudarc_0_19::Buffer<u8>) {
//!     b.readable();
//! }
//! ```
