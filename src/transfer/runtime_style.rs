//! The four `…Parms` descriptors, in terms common to the vendors.

use core::ffi::c_void;
use core::ptr::null_mut;

use super::array::Encoding;
use super::place::{self, MemoryKind, Place};
use super::{Dialect, Fault, Quantity, Side, Transfer, TransferError};

/// One side's fields.
pub struct RuntimeSide {
    pub array: *mut c_void,
    pub position: [usize; 3],
    pub pointer: *mut c_void,
    pub pitch: usize,
    pub xsize: usize,
    pub ysize: usize,
}

impl RuntimeSide {
    fn is_array(&self) -> Result<bool, Fault> {
        match (self.array.is_null(), self.pointer.is_null()) {
            (true, true) => Err(Fault::Null),
            (false, false) => Err(Fault::ArrayAndPointer),
            (is_linear, _) => Ok(!is_linear),
        }
    }

    /// Checks the rules that only HIP has. HIP applies them even to the pitch of an array, which it
    /// does not use. `width` is `None` if either side is an array.
    fn check_for_hip(&self, width: Option<usize>) -> Result<(), Fault> {
        self.is_array()?;
        place::in_range(Quantity::Pitch, self.pitch)?;
        if self.pitch < self.xsize {
            return Err(Fault::Pitch { pitch: self.pitch, least: self.xsize, of: "xsize" });
        }
        if let Some(width) = width {
            place::check_pitch(self.pitch, place::far_corner(self.position, [width, 0, 0])?[0])?;
        }
        Dialect::Hip.check_pitch_limit(self.pitch)
    }
}

/// How one vendor interprets these descriptors.
pub struct RuntimeStyle {
    pub dialect: Dialect,
    /// Its numbers for host to host, host to device, device to host, device to device, and default.
    pub kinds: [u32; 5],
}

/// What each of `RuntimeStyle::kinds` says about the two sides.
const DIRECTIONS: [[MemoryKind; 2]; 5] = [
    [MemoryKind::Host, MemoryKind::Host],
    [MemoryKind::Host, MemoryKind::Device],
    [MemoryKind::Device, MemoryKind::Host],
    [MemoryKind::Device, MemoryKind::Device],
    [MemoryKind::Unified, MemoryKind::Unified],
];

impl RuntimeStyle {
    /// Checks a descriptor's fields. `kind` is `None` for a peer descriptor.
    ///
    /// A descriptor does not say how large an array's elements are, so they are taken to be one
    /// byte. No element is smaller, so nothing valid is refused. The resulting transfer may then
    /// have the wrong width, and must not be used.
    pub fn read<'a>(
        &self,
        [src, dst]: [RuntimeSide; 2],
        extent: [usize; 3],
        kind: Option<u32>,
    ) -> Result<Transfer<'a>, TransferError> {
        let is_empty = extent.contains(&0);
        if is_empty && self.dialect == Dialect::Cuda {
            return Ok(Transfer::EMPTY);
        }
        let [src_memory, dst_memory] = match kind {
            Some(kind) => {
                DIRECTIONS[self
                    .kinds
                    .iter()
                    .position(|code| *code == kind)
                    .ok_or(Fault::Direction(kind))?]
            }
            None => [MemoryKind::Device; 2],
        };
        // HIP looks at these fields even if the copy is empty.
        if self.dialect == Dialect::Hip {
            let width = (src.array.is_null() && dst.array.is_null()).then_some(extent[0]);
            src.check_for_hip(width).map_err(|fault| fault.on(Side::Source))?;
            dst.check_for_hip(width).map_err(|fault| fault.on(Side::Destination))?;
        }
        if is_empty {
            return Ok(Transfer::EMPTY);
        }
        let src =
            self.read_side(src, src_memory, extent).map_err(|fault| fault.on(Side::Source))?;
        let dst =
            self.read_side(dst, dst_memory, extent).map_err(|fault| fault.on(Side::Destination))?;
        // The runtime checks that `kind` puts a source array on the device, but does not check a
        // destination array.
        if src.kind == MemoryKind::Array && src_memory == MemoryKind::Host {
            return Err(Fault::HostArray.on(Side::Source));
        }
        Ok(Transfer::checked(src, dst, extent, None))
    }

    fn read_side(
        &self,
        side: RuntimeSide,
        memory: MemoryKind,
        extent: [usize; 3],
    ) -> Result<Place, Fault> {
        let RuntimeSide { array, position, pointer, pitch, ysize, .. } = side;
        if side.is_array()? {
            return Place::array(array, position, extent);
        }
        // The driver reads a zero stride as "packed", but the runtime refuses one if the copy uses
        // that stride.
        let [width, height, depth] = extent;
        if pitch < width && (height > 1 || depth > 1) {
            return Err(Fault::Pitch { pitch, least: width, of: "width" });
        }
        if ysize < height && depth > 1 {
            return Err(Fault::SliceHeight { slice_height: ysize, least: height, of: "height" });
        }
        self.dialect.place(memory, pointer, [pitch, ysize], position, extent)
    }

    #[inline]
    pub fn write(
        &self,
        transfer: &Transfer<'_>,
    ) -> Result<([RuntimeSide; 2], [usize; 3]), TransferError> {
        let unit = transfer.runtime_unit()?;
        if self.dialect == Dialect::Hip {
            transfer.aligned_for_hip()?;
        }
        let [width, ..] = transfer.extent;
        let in_texels = |[x, y, z]: [usize; 3], encoding: Encoding| {
            [(x / unit).saturating_mul(encoding.texels()), y.saturating_mul(encoding.texels()), z]
        };
        let write = |&Place { kind, encoding, address, origin, pitch, slice_height }: &Place| {
            if encoding == Encoding::PackedVideo {
                return Err(Fault::VideoInParms);
            }
            self.dialect.check_pitch_limit(pitch)?;
            let is_array = kind == MemoryKind::Array;
            let (array, pointer) =
                if is_array { (address, null_mut()) } else { (null_mut(), address) };
            // Unless `xsize` is 0, HIP refuses a last slice that is not padded to its full height.
            let xsize = if is_array || self.dialect == Dialect::Hip { 0 } else { width };
            let position = in_texels(origin, encoding);
            Ok(RuntimeSide { array, position, pointer, pitch, xsize, ysize: slice_height })
        };
        let src = write(&transfer.src).map_err(|fault| fault.on(Side::Source))?;
        let dst = write(&transfer.dst).map_err(|fault| fault.on(Side::Destination))?;
        // Between two arrays, the extent has the units of the source.
        let counted =
            if transfer.src.kind == MemoryKind::Array { transfer.src } else { transfer.dst };
        Ok(([src, dst], in_texels(transfer.extent, counted.encoding)))
    }

    /// The direction of `transfer`, or the default kind if a side is unified.
    #[inline]
    pub fn kind(&self, transfer: &Transfer<'_>) -> u32 {
        let spaces = [transfer.src.kind, transfer.dst.kind]
            .map(|memory| if memory == MemoryKind::Array { MemoryKind::Device } else { memory });
        let [.., default] = self.kinds;
        // HIP checks any other kind against the addresses, and an empty copy's are dummies.
        if self.dialect == Dialect::Hip && transfer.is_empty() {
            return default;
        }
        DIRECTIONS
            .iter()
            .position(|direction| *direction == spaces)
            .map_or(default, |index| self.kinds[index])
    }

    /// `transfer`, if a peer copy can do it.
    #[inline]
    pub fn for_peers<'a>(&self, transfer: Transfer<'a>) -> Result<Transfer<'a>, TransferError> {
        if self.dialect == Dialect::Hip && transfer.is_empty() {
            return Err(Fault::HipEmptyPeer.into());
        }
        transfer
            .refuse(|place| place.kind == MemoryKind::Host, Fault::HostInPeer)
            .map(|()| transfer)
    }
}

/// Gives a runtime's two descriptors `validate` and their conversions. `$kind` turns the `kind`
/// field of `$parms` into one of `RuntimeStyle::kinds`.
macro_rules! runtime_style {
    ($parms:ident, $peer:ident by $style:expr, kind = $kind:expr) => {
        runtime_style!(@shared $parms, $style, |this: &$parms| Some($kind(this.kind)));
        runtime_style!(@shared $peer, $style, |_| None);

        /// Fails if a side is an array of unknown element size, or of a packed video format. On HIP it also fails for a pitch of
        /// 2³¹ − 1 or more, and if one side is an array and the other's address or stride is
        /// misaligned for its elements.
        impl TryFrom<Transfer<'_>> for $parms {
            type Error = TransferError;

            #[inline]
            fn try_from(transfer: Transfer<'_>) -> Result<Self, TransferError> {
                Ok(Self { kind: $style.kind(&transfer).into(), ..Self::write(&transfer)? })
            }
        }

        impl $peer {
            /// The descriptor of `transfer` between the GPUs with these ordinals. A unified side is
            /// taken for device memory.
            ///
            /// # Errors
            /// A side is host memory, or the copy does not fit the descriptor that has a `kind`. On
            /// HIP an empty copy is an error too.
            #[inline]
            pub fn from_transfer(transfer: Transfer<'_>, src: core::ffi::c_int, dst: core::ffi::c_int) -> Result<Self, TransferError> {
                Ok(Self { srcDevice: src, dstDevice: dst, ..Self::write(&$style.for_peers(transfer)?)? })
            }
        }
    };
    (@shared $descriptor:ident, $style:expr, $kind:expr) => {
        runtime_style!(@fields $descriptor, $style, $kind, src [srcArray, srcPos, srcPtr], dst [dstArray, dstPos, dstPtr]);
    };
    (@fields $descriptor:ident, $style:expr, $kind:expr, $($side:ident [$array:ident, $position:ident, $linear:ident]),+) => {
        impl $descriptor {
            /// Checks the fields by the runtime's rules and then the driver's. A descriptor says
            /// nothing about the allocations, so bounds, devices and an array's shape are not
            /// checked. When x + width is compared with a pitch, an array's elements count as one
            /// byte each. An array is taken to be uncompressed, so a valid copy of compressed blocks may be refused.
            ///
            /// # Errors
            /// The first mistake, with its side and numbers.
            pub fn validate(&self) -> Result<(), TransferError> {
                self.read().map(drop)
            }

            fn read<'a>(&self) -> Result<Transfer<'a>, TransferError> {
                let sides = [$(crate::transfer::runtime_style::RuntimeSide {
                    array: self.$array.cast(),
                    position: [self.$position.x, self.$position.y, self.$position.z],
                    pointer: self.$linear.ptr,
                    pitch: self.$linear.pitch,
                    xsize: self.$linear.xsize,
                    ysize: self.$linear.ysize,
                }),+];
                $style.read(sides, [self.extent.width, self.extent.height, self.extent.depth], $kind(self))
            }

            #[inline]
            fn write(transfer: &Transfer<'_>) -> Result<Self, TransferError> {
                let ([$($side),+], extent) = $style.write(transfer)?;
                let mut this = Self::default();
                [this.extent.width, this.extent.height, this.extent.depth] = extent;
                $(
                    (this.$array, this.$linear.ptr) = ($side.array.cast(), $side.pointer);
                    [this.$position.x, this.$position.y, this.$position.z] = $side.position;
                    [this.$linear.pitch, this.$linear.xsize, this.$linear.ysize] = [$side.pitch, $side.xsize, $side.ysize];
                )+
                Ok(this)
            }
        }

        /// Checks as `validate` does, and refuses an array, whose element size is never guessed.
        /// The result is not bounds-checked.
        impl TryFrom<&$descriptor> for Transfer<'_> {
            type Error = TransferError;

            fn try_from(descriptor: &$descriptor) -> Result<Self, TransferError> {
                descriptor.read()?.without_arrays()
            }
        }
    };
}
