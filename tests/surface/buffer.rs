//! Device memory and arrays of one shape, with known contents.

use std::ffi::c_void;

use gpu_memcpy_sys::{Operand, Transfer};

use super::{allocate, array, send};
use crate::support::case::copy_bytes;
use crate::support::pattern;

pub const PITCH: usize = 64;
pub const BLANK: u8 = 0xFF;

/// Rows of `PITCH` bytes. It is never freed: the process is short.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub address: *mut c_void,
    pub operand: Operand<'static>,
    extent: [usize; 3],
}

impl Buffer {
    /// Eight rows of device memory, filled with the pattern.
    pub fn source() -> Self {
        Self::device([8, 1]).patterned()
    }

    /// Eight rows of device memory, filled with `BLANK`.
    pub fn target() -> Self {
        Self::device([8, 1])
    }

    pub fn device([rows, slices]: [usize; 2]) -> Self {
        let address = allocate(PITCH * rows * slices);
        let operand =
            Operand::device(address, PITCH * rows * slices).pitch(PITCH).slice_height(rows);
        Self { address, operand, extent: [PITCH / 4, rows, slices] }.cleared()
    }

    /// An array of 4-byte elements, with 0 for each dimension that it lacks.
    pub fn array([rows, slices]: [usize; 2]) -> Self {
        let address = array([PITCH / 4, rows, slices]);
        let operand = Operand::array_of(address, 4, [PITCH / 4, rows, slices]);
        Self { address, operand, extent: [PITCH / 4, rows.max(1), slices.max(1)] }.cleared()
    }

    pub fn len(&self) -> usize {
        4 * self.extent.iter().product::<usize>()
    }

    pub fn patterned(self) -> Self {
        self.holding(&pattern(self.len()))
    }

    pub fn cleared(self) -> Self {
        self.holding(&vec![BLANK; self.len()])
    }

    fn holding(self, bytes: &[u8]) -> Self {
        send(Transfer::of::<u32>(Operand::host(bytes), self.operand, self.extent).unwrap());
        self
    }

    pub fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.len()];
        send(
            Transfer::of::<u32>(self.operand, Operand::host_mut(&mut bytes), self.extent).unwrap(),
        );
        bytes
    }

    /// Asserts that only `[width, height]` bytes were copied, from the pattern at `from` to `to`.
    /// Then it clears the buffer.
    #[track_caller]
    pub fn expect_copy(&self, from: [usize; 2], to: [usize; 2], [width, height]: [usize; 2]) {
        let mut expected = vec![BLANK; self.len()];
        let [from, to] = [from, to].map(|[x, y]| ([x, y, 0], [PITCH, 8]));
        copy_bytes(&pattern(8 * PITCH), from, &mut expected, to, [width, height, 1]);
        assert_eq!(self.read(), expected);
        self.cleared();
    }

    #[track_caller]
    pub fn expect_flat_copy(&self, bytes: usize) {
        self.expect_copy([0; 2], [0; 2], [bytes, 1]);
    }

    /// Asserts that only the first `width` bytes of these rows hold `element`, and clears the buffer.
    #[track_caller]
    pub fn expect_fill(&self, element: &[u8], width: usize, rows: &[usize]) {
        let mut expected = vec![BLANK; self.len()];
        for row in rows {
            expected[row * PITCH..][..width]
                .copy_from_slice(&element.repeat(width / element.len()));
        }
        assert_eq!(self.read(), expected);
        self.cleared();
    }
}
