use core::fmt;

use crate::cuda::{CudaError, CudaResult};
use crate::transfer::{Operand, Transfer, TransferError};

/// The geometry of a 3D copy in bytes, without its addresses, to keep and apply to many buffers.
/// For a single copy, [`Transfer::of`] is more direct.
///
/// ```
/// let params = gpu_memcpy_sys::Memcpy3DParams::new(512, 256, 200, 100, 10, 128, 100);
/// assert_eq!(params.validate(), Ok(()));
/// assert_eq!(params.src_byte_extent(), 640_712);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memcpy3DParams {
    /// Distance between the source's rows, in bytes.
    pub src_pitch: usize,
    /// Distance between the destination's rows, in bytes.
    pub dst_pitch: usize,
    /// Width of the region, in bytes.
    pub width: usize,
    /// Height of the region, in rows.
    pub height: usize,
    /// Depth of the region, in slices.
    pub depth: usize,
    /// Distance between the source's slices, in rows.
    pub src_height: usize,
    /// Distance between the destination's slices, in rows.
    pub dst_height: usize,
}

impl Memcpy3DParams {
    /// Stores its arguments, unchecked.
    pub const fn new(
        src_pitch: usize,
        dst_pitch: usize,
        width: usize,
        height: usize,
        depth: usize,
        src_height: usize,
        dst_height: usize,
    ) -> Self {
        Self { src_pitch, dst_pitch, width, height, depth, src_height, dst_height }
    }

    /// Checks the geometry. [`between`](Self::between) also checks bounds, and names the mistake.
    ///
    /// # Errors
    /// [`CudaError::InvalidValue`] if the region is empty, is wider than a pitch or higher than a
    /// slice, or if a number, a slice or a byte extent exceeds `isize::MAX`.
    pub fn validate(&self) -> CudaResult<()> {
        let unbounded = Operand::device(1_u64, usize::MAX);
        match self.between(unbounded, unbounded) {
            Ok(transfer) if !transfer.is_empty() => Ok(()),
            _ => Err(CudaError::InvalidValue),
        }
    }

    /// Distance between the source's slices, in bytes. It saturates at `usize::MAX`.
    pub const fn src_slice_stride(&self) -> usize {
        self.src_pitch.saturating_mul(self.src_height)
    }

    /// Distance between the destination's slices, in bytes. It saturates at `usize::MAX`.
    pub const fn dst_slice_stride(&self) -> usize {
        self.dst_pitch.saturating_mul(self.dst_height)
    }

    /// The length of the source from the first byte that is read to the last, or 0 for an empty
    /// region. It saturates at `usize::MAX`.
    pub fn src_byte_extent(&self) -> usize {
        self.byte_extent(self.src_pitch, self.src_height).unwrap_or(usize::MAX)
    }

    /// The length of the destination from the first byte that is written to the last, or 0 for an
    /// empty region. It saturates at `usize::MAX`.
    pub fn dst_byte_extent(&self) -> usize {
        self.byte_extent(self.dst_pitch, self.dst_height).unwrap_or(usize::MAX)
    }

    /// A checked copy with this geometry. It replaces the operands' strides, and their x origins
    /// count bytes.
    ///
    /// # Errors
    /// As for [`Transfer::new`]. An empty region is valid here.
    pub fn between<'a>(
        &self,
        src: Operand<'a>,
        dst: Operand<'a>,
    ) -> Result<Transfer<'a>, TransferError> {
        Transfer::of_bytes(
            src.pitch(self.src_pitch).slice_height(self.src_height),
            dst.pitch(self.dst_pitch).slice_height(self.dst_height),
            self.extent(),
        )
    }

    fn extent(&self) -> [usize; 3] {
        [self.width, self.height, self.depth]
    }

    fn is_empty(&self) -> bool {
        self.extent().contains(&0)
    }

    fn byte_extent(&self, pitch: usize, slice_height: usize) -> Option<usize> {
        if self.is_empty() {
            return Some(0);
        }
        let last_slice = (self.depth - 1).checked_mul(pitch)?.checked_mul(slice_height)?;
        let last_row = (self.height - 1).checked_mul(pitch)?;
        last_slice.checked_add(last_row)?.checked_add(self.width)
    }
}

impl fmt::Display for Memcpy3DParams {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { src_pitch, dst_pitch, width, height, depth, src_height, dst_height } = self;
        write!(
            f,
            "3D[{width}x{height}x{depth}, src_pitch={src_pitch}, dst_pitch={dst_pitch}, src_h={src_height}, dst_h={dst_height}]"
        )
    }
}
