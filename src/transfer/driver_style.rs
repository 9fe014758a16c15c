//! The five descriptors that have a memory type on each side, in terms common to the vendors.

use core::ffi::c_void;
use core::ptr::null_mut;

use super::place::{MemoryKind, Place};
use super::{Dialect, Fault, Side, Transfer, TransferError};

/// One side's fields. Those that a descriptor lacks are zero.
pub struct DriverSide {
    pub memory_type: u32,
    /// The host, device and array fields.
    pub addresses: [*mut c_void; 3],
    pub origin: [usize; 3],
    pub pitch: usize,
    pub slice_height: usize,
    pub level_of_detail: usize,
    pub has_reserved_pointer: bool,
}

/// How one vendor interprets these descriptors, and its numbers for the memory types.
pub struct DriverStyle {
    pub dialect: Dialect,
    pub host: u32,
    pub device: u32,
    pub array: u32,
    pub unified: u32,
}

impl DriverStyle {
    /// Checks a descriptor's fields. Each side comes with the names of its three address fields,
    /// for the error message.
    pub fn read<'a>(
        &self,
        [src, dst]: [(DriverSide, [&'static str; 3]); 2],
        extent: [usize; 3],
    ) -> Result<Transfer<'a>, TransferError> {
        if extent.contains(&0) {
            return Ok(Transfer::EMPTY);
        }
        let src = self.read_side(src, extent).map_err(|fault| fault.on(Side::Source))?;
        let dst = self.read_side(dst, extent).map_err(|fault| fault.on(Side::Destination))?;
        Ok(Transfer::checked(src, dst, extent, None))
    }

    fn read_side(
        &self,
        (side, names): (DriverSide, [&'static str; 3]),
        extent: [usize; 3],
    ) -> Result<Place, Fault> {
        let (kind, memory) = match side.memory_type {
            code if code == self.host => (MemoryKind::Host, "host memory"),
            code if code == self.device => (MemoryKind::Device, "device memory"),
            code if code == self.unified => (MemoryKind::Unified, "unified memory"),
            code if code == self.array => (MemoryKind::Array, "an array"),
            code => return Err(Fault::MemoryType(code)),
        };
        let (_, field) = self.type_and_field(kind);
        let address = side.addresses[field];
        if address.is_null() {
            return Err(Fault::NullField { memory, field: names[field] });
        }
        if side.level_of_detail != 0 {
            return Err(Fault::LevelOfDetail(side.level_of_detail));
        }
        if side.has_reserved_pointer {
            return Err(Fault::ReservedPointer);
        }
        self.dialect.place(kind, address, [side.pitch, side.slice_height], side.origin, extent)
    }

    #[inline]
    pub fn write(&self, transfer: &Transfer<'_>) -> ([DriverSide; 2], [usize; 3]) {
        ([self.write_side(&transfer.src), self.write_side(&transfer.dst)], transfer.extent)
    }

    #[inline]
    fn write_side(
        &self,
        &Place { kind, address, origin, pitch, slice_height, .. }: &Place,
    ) -> DriverSide {
        let (memory_type, field) = self.type_and_field(kind);
        let mut addresses = [null_mut(); 3];
        addresses[field] = address;
        // HIP 6.1 reads the device field of pinned memory, whatever the memory type says.
        if self.dialect == Dialect::Hip && kind == MemoryKind::Host {
            addresses[1] = address;
        }
        DriverSide {
            memory_type,
            addresses,
            origin,
            pitch,
            slice_height,
            level_of_detail: 0,
            has_reserved_pointer: false,
        }
    }

    /// The memory type, and which of the `addresses` it selects.
    #[inline]
    fn type_and_field(&self, kind: MemoryKind) -> (u32, usize) {
        match kind {
            MemoryKind::Host => (self.host, 0),
            MemoryKind::Device => (self.device, 1),
            MemoryKind::Unified => (self.unified, 1),
            MemoryKind::Array => (self.array, 2),
        }
    }
}

impl Transfer<'_> {
    /// This transfer, if a 2D descriptor can hold it.
    #[inline]
    pub(crate) fn in_2d(self) -> Result<Self, TransferError> {
        if self.extent[2] > 1 {
            return Err(Fault::DepthIn2d(self.extent[2]).into());
        }
        self.refuse(|place| place.origin[2] != 0, Fault::ArraySliceIn2d)?;
        Ok(self)
    }
}

/// Gives a descriptor `validate`, the conversion to a `Transfer` and a private `write`.
///
/// Without a list of fields it uses the names that the 3D descriptors share.
macro_rules! driver_style {
    ($descriptor:ident by $style:expr $(, reserved [$src_reserved:ident, $dst_reserved:ident])?) => {
        driver_style!($descriptor by $style,
            src [srcMemoryType, srcHost, srcDevice, srcArray, srcPitch, srcXInBytes, srcY; srcZ, srcHeight, srcLOD $(; $src_reserved)?],
            dst [dstMemoryType, dstHost, dstDevice, dstArray, dstPitch, dstXInBytes, dstY; dstZ, dstHeight, dstLOD $(; $dst_reserved)?],
            [WidthInBytes, Height; Depth]
        );
    };
    (
        $descriptor:ident by $style:expr,
        $($side:ident [
            $type:ident, $host:ident, $device:ident, $array:ident, $pitch:ident, $x:ident, $y:ident
            $(; $z:ident, $slice_height:ident, $level:ident $(; $reserved:ident)?)?
        ],)+
        [$width:ident, $height:ident $(; $depth:ident)?]
    ) => {
        impl $descriptor {
            /// Checks the fields: fills in zero strides as this API does, then applies CUDA's
            /// rules. A descriptor says nothing about the allocations, so bounds and an array's
            /// shape are not checked.
            ///
            /// # Errors
            /// The first mistake, with its side and numbers.
            pub fn validate(&self) -> Result<(), TransferError> {
                Transfer::try_from(self).map(drop)
            }

            #[inline]
            fn write(transfer: &Transfer<'_>) -> Self {
                let ([$($side),+], extent) = $style.write(transfer);
                let mut this = Self { $width: extent[0], $height: extent[1], $($depth: extent[2],)? ..Self::default() };
                $(
                    let [host, device, array] = $side.addresses;
                    (this.$type, this.$pitch) = ($side.memory_type.into(), $side.pitch);
                    (this.$host, this.$device, this.$array) = (host, device as _, array.cast());
                    (this.$x, this.$y) = ($side.origin[0], $side.origin[1]);
                    $((this.$z, this.$slice_height) = ($side.origin[2], $side.slice_height);)?
                )+
                this
            }
        }

        /// Checks as `validate` does. The result is not bounds-checked, and has no element size.
        impl TryFrom<&$descriptor> for Transfer<'_> {
            type Error = TransferError;

            fn try_from(this: &$descriptor) -> Result<Self, TransferError> {
                $(let $side = crate::transfer::driver_style::DriverSide {
                    memory_type: this.$type.into(),
                    addresses: [this.$host as _, this.$device as _, this.$array.cast()],
                    origin: [this.$x, this.$y, 0 $(+ this.$z)?],
                    pitch: this.$pitch,
                    slice_height: 0 $(+ this.$slice_height)?,
                    level_of_detail: 0 $(+ this.$level)?,
                    has_reserved_pointer: false $($(|| !this.$reserved.is_null())?)?,
                };)+
                let sides = [$(($side, [stringify!($host), stringify!($device), stringify!($array)])),+];
                $style.read(sides, [this.$width, this.$height, 1 $(* this.$depth)?])
            }
        }
    };
}
