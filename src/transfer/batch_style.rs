//! The three operations of a 3D batch, in terms common to the vendors.

use core::ffi::c_void;

use super::place::{MemoryKind, Place};
use super::{Dialect, Fault, Side, Transfer, TransferError};

/// One side's fields. Lengths along a row count elements if an array takes part, or else bytes.
pub enum BatchSide {
    Pointer { address: *mut c_void, row_length: usize, layer_height: usize },
    Array { handle: *mut c_void, offset: [usize; 3] },
    UnknownType(u32),
}

/// All three APIs use these numbers for an operand's type and for the order of access.
pub const POINTER: u32 = 1;
pub const ARRAY: u32 = 2;
pub const STREAM_ORDER: u32 = 1;
const LAST_ORDER: u32 = 3;

impl Dialect {
    /// Checks an operation's fields. An array's elements are taken to be one byte, for the reason
    /// given at `RuntimeStyle::read`.
    pub fn read_batch_op<'a>(
        self,
        [src, dst]: [BatchSide; 2],
        extent: [usize; 3],
        order: u32,
    ) -> Result<Transfer<'a>, TransferError> {
        if extent.contains(&0) {
            return Err(Fault::EmptyInBatch.into());
        }
        if !(STREAM_ORDER..=LAST_ORDER).contains(&order) {
            return Err(Fault::AccessOrder(order).into());
        }
        let read = |side| match side {
            BatchSide::UnknownType(code) => Err(Fault::OperandType(code)),
            BatchSide::Pointer { address, .. } | BatchSide::Array { handle: address, .. }
                if address.is_null() =>
            {
                Err(Fault::Null)
            }
            BatchSide::Array { handle, offset } => Place::array(handle, offset, extent),
            BatchSide::Pointer { address, row_length, layer_height } => self
                .place(MemoryKind::Unified, address, [row_length, layer_height], [0; 3], extent)
                .and_then(|place| self.check_pitch_limit(place.pitch).map(|()| place)),
        };
        let src = read(src).map_err(|fault| fault.on(Side::Source))?;
        let dst = read(dst).map_err(|fault| fault.on(Side::Destination))?;
        Ok(Transfer::checked(src, dst, extent, None))
    }

    #[inline]
    pub fn write_batch_op(
        self,
        transfer: &Transfer<'_>,
    ) -> Result<([BatchSide; 2], [usize; 3]), TransferError> {
        if transfer.is_empty() {
            return Err(Fault::EmptyInBatch.into());
        }
        let unit = transfer.runtime_unit()?;
        let [width, height, depth] = transfer.extent;
        let write =
            |&Place { kind, address, origin: [x, y, z], pitch, slice_height, .. }: &Place| {
                if kind == MemoryKind::Array {
                    return Ok(BatchSide::Array { handle: address, offset: [x / unit, y, z] });
                }
                // A single row never uses its pitch, so that need not be a whole number of elements.
                let pitch = if height == 1 && depth == 1 { width } else { pitch };
                if pitch % unit != 0 {
                    return Err(Fault::PitchInElements { pitch, element_size: unit });
                }
                self.check_pitch_limit(pitch)?;
                // HIP requires a whole slice to fit in the allocation, so a copy of one slice gets the
                // smallest slice height that is valid.
                let layer_height = if depth == 1 { height } else { slice_height };
                Ok(BatchSide::Pointer { address, row_length: pitch / unit, layer_height })
            };
        let src = write(&transfer.src).map_err(|fault| fault.on(Side::Source))?;
        let dst = write(&transfer.dst).map_err(|fault| fault.on(Side::Destination))?;
        if self == Self::Hip {
            transfer.aligned_for_hip()?;
        }
        Ok(([src, dst], [width / unit, height, depth]))
    }
}

/// Gives a batch's operation `validate` and its conversions.
macro_rules! batch_style {
    ($op:ident of $operand:ident by $dialect:expr) => {
        const _: () = {
            use crate::transfer::batch_style::{ARRAY, BatchSide, POINTER, STREAM_ORDER};

            fn read_side(operand: &$operand) -> BatchSide {
                // SAFETY: each member fills the union with plain integers and pointers.
                let (linear, array) = unsafe { (operand.op.ptr, operand.op.array) };
                match operand.type_.0 {
                    POINTER => BatchSide::Pointer {
                        address: linear.ptr as _,
                        row_length: linear.rowLength,
                        layer_height: linear.layerHeight,
                    },
                    ARRAY => BatchSide::Array {
                        handle: array.array.cast(),
                        offset: [array.offset.x, array.offset.y, array.offset.z],
                    },
                    code => BatchSide::UnknownType(code),
                }
            }

            #[inline]
            fn write_side(side: BatchSide) -> $operand {
                let mut operand = $operand::default();
                match side {
                    BatchSide::Pointer { address, row_length, layer_height } => {
                        operand.type_.0 = POINTER;
                        operand.op.ptr.ptr = address as _;
                        operand.op.ptr.rowLength = row_length;
                        operand.op.ptr.layerHeight = layer_height;
                    }
                    BatchSide::Array { handle, offset: [x, y, z] } => {
                        operand.type_.0 = ARRAY;
                        operand.op.array.array = handle.cast();
                        operand.op.array.offset.x = x;
                        operand.op.array.offset.y = y;
                        operand.op.array.offset.z = z;
                    }
                    BatchSide::UnknownType(code) => operand.type_.0 = code,
                }
                operand
            }

            fn read<'a>(op: &$op) -> Result<Transfer<'a>, TransferError> {
                let extent = [op.extent.width, op.extent.height, op.extent.depth];
                $dialect.read_batch_op(
                    [read_side(&op.src), read_side(&op.dst)],
                    extent,
                    op.srcAccessOrder.0,
                )
            }

            impl $op {
                /// Checks the fields. A descriptor says nothing about the allocations, so bounds
                /// and an array's shape are not checked.
                ///
                /// # Errors
                /// The first mistake, with its side and numbers. An empty operation counts as a
                /// mistake.
                pub fn validate(&self) -> Result<(), TransferError> {
                    read(self).map(drop)
                }
            }

            /// The operation reads its source in the order of the stream, as any other copy does.
            ///
            /// It fails for an empty copy, which a batch refuses, and for an array of unknown
            /// element size. If one side is an array, the other's pitch must be a whole number of
            /// elements. On HIP it also fails for a pitch of 2³¹ − 1 or more, and for an address
            /// that is misaligned for the array's elements. A copy of a single row uses its width
            /// as the pitch.
            impl TryFrom<Transfer<'_>> for $op {
                type Error = TransferError;

                #[inline]
                fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
                    let ([src, dst], extent) = $dialect.write_batch_op(&transfer)?;
                    let mut op =
                        Self { src: write_side(src), dst: write_side(dst), ..Self::default() };
                    [op.extent.width, op.extent.height, op.extent.depth] = extent;
                    op.srcAccessOrder.0 = STREAM_ORDER;
                    Ok(op)
                }
            }

            /// Checks as `validate` does, and refuses an array, whose element size is never guessed.
            /// The result is not bounds-checked, and both its sides are unified memory.
            impl TryFrom<&$op> for Transfer<'_> {
                type Error = TransferError;

                fn try_from(op: &$op) -> Result<Self, TransferError> {
                    read(op)?.without_arrays()
                }
            }
        };
    };
}
