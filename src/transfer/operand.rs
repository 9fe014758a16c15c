//! One side of a copy as its author describes it.

use core::ffi::c_void;
use core::marker::PhantomData;
use core::ptr;

use super::array::{ArrayShape, Encoding};
use super::error::{Fault, Quantity, Side};
use super::place::{self, MemoryKind, Place};

/// One side of a [`Transfer`](crate::Transfer): the memory, its strides, and where the region starts.
///
/// An operand with no strides is taken to be packed. For a region inside a larger buffer, that
/// would silently copy the wrong bytes, so an operand with a non-zero [origin](Self::at) needs:
///
/// - a [pitch](Self::pitch), unless the region lies in row 0 of slice 0;
/// - a [slice height](Self::slice_height), unless the region lies in slice 0.
///
/// An operand is `Copy`: to use one buffer several times, or on both sides, make one and copy it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Operand<'a> {
    kind: MemoryKind,
    address: *mut c_void,
    len: usize,
    is_writable: bool,
    array: Option<ArrayShape>,
    encoding: Encoding,
    pitch: Option<usize>,
    slice: Option<Slice>,
    origin: [usize; 3],
    borrow: PhantomData<&'a ()>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Slice {
    Rows(usize),
    Bytes(usize),
}

impl_send_sync!(Operand<'_>);

impl<'a> Operand<'a> {
    #[inline]
    fn new(kind: MemoryKind, address: *mut c_void, len: usize) -> Self {
        Self {
            kind,
            address,
            len,
            is_writable: true,
            array: None,
            encoding: Encoding::Plain,
            pitch: None,
            slice: None,
            origin: [0; 3],
            borrow: PhantomData,
        }
    }

    /// Read-only host memory, pageable or pinned. `T` only supplies the length.
    #[inline]
    pub fn host<T: Copy>(data: &'a [T]) -> Self {
        Self::host_ptr(data.as_ptr(), size_of_val(data))
    }

    /// Writable host memory, pageable or pinned. `T` only supplies the length.
    #[inline]
    pub fn host_mut<T: Copy>(data: &'a mut [T]) -> Self {
        let len_bytes = size_of_val(data);
        Self::host_mut_ptr(data.as_mut_ptr(), len_bytes)
    }

    /// `len_bytes` of read-only host memory, with no borrow.
    #[inline]
    pub fn host_ptr<T>(ptr: *const T, len_bytes: usize) -> Self {
        Self { is_writable: false, ..Self::host_mut_ptr(ptr.cast_mut(), len_bytes) }
    }

    /// `len_bytes` of writable host memory, with no borrow.
    #[inline]
    pub fn host_mut_ptr<T>(ptr: *mut T, len_bytes: usize) -> Self {
        Self::new(MemoryKind::Host, ptr.cast(), len_bytes)
    }

    /// `len_bytes` of device memory.
    #[inline]
    pub fn device(address: impl DeviceAddress, len_bytes: usize) -> Self {
        Self::new(MemoryKind::Device, address.into_pointer(), len_bytes)
    }

    /// `len_bytes` of any memory that the driver can identify by its address, such as managed memory.
    #[inline]
    pub fn unified(address: impl DeviceAddress, len_bytes: usize) -> Self {
        Self::new(MemoryKind::Unified, address.into_pointer(), len_bytes)
    }

    /// An array of any of the three APIs. Pass its handle as `handle.cast()`. Strides are ignored
    /// for an array.
    ///
    /// Nothing is known of the array, so a wrong element size can copy too little and still
    /// succeed. Prefer [`from_cuda_array`](Self::from_cuda_array), [`from_cudart_array`](Self::from_cudart_array) or
    /// [`from_hip_array`](Self::from_hip_array).
    #[inline]
    pub fn array(handle: *mut c_void) -> Self {
        Self::new(MemoryKind::Array, handle, 0)
    }

    /// An array whose elements have `element_size` bytes, and whose `extent` counts elements, rows
    /// and slices. A height or depth of 0, as the vendors give it for a 1D or 2D array, counts as 1.
    ///
    /// A copy of another element size, or a region outside the extent, is then an error. An array with a compressed
    /// or a video format needs [`from_cuda_array`](Self::from_cuda_array) or its like instead.
    #[inline]
    pub fn array_of(handle: *mut c_void, element_size: usize, extent: [usize; 3]) -> Self {
        let extent = [extent[0], extent[1].max(1), extent[2].max(1)];
        Self { array: Some(ArrayShape { element_size, extent }), ..Self::array(handle) }
    }

    #[inline]
    pub(super) fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    /// Sets the distance between rows, in bytes. It must be at least x + width, so 0 is an error.
    #[inline]
    pub fn pitch(self, bytes: usize) -> Self {
        Self { pitch: Some(bytes), ..self }
    }

    /// Sets the distance between slices, in rows. It must be at least y + height.
    #[inline]
    pub fn slice_height(self, rows: usize) -> Self {
        Self { slice: Some(Slice::Rows(rows)), ..self }
    }

    /// Sets the distance between slices, in bytes. It must be a multiple of the pitch.
    #[inline]
    pub fn slice_pitch(self, bytes: usize) -> Self {
        Self { slice: Some(Slice::Bytes(bytes)), ..self }
    }

    /// Sets where the region starts, as `[x, y, z]` in elements, rows and slices.
    #[inline]
    pub fn at(self, origin: [usize; 3]) -> Self {
        Self { origin, ..self }
    }

    /// What the memory is said to be.
    #[inline]
    pub fn kind(&self) -> MemoryKind {
        self.kind
    }

    /// The start of the memory, or an array's handle. The origin is not added to it.
    #[inline]
    pub fn address(&self) -> *mut c_void {
        self.address
    }

    /// The length of the memory in bytes, or 0 for an array.
    #[inline]
    pub fn len_bytes(&self) -> usize {
        self.len
    }

    /// Whether the operand may be a destination.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Where the region starts, in elements, rows and slices.
    #[inline]
    pub fn origin(&self) -> [usize; 3] {
        self.origin
    }

    /// The distance between rows in bytes, if one was set.
    #[inline]
    pub fn pitch_bytes(&self) -> Option<usize> {
        self.pitch
    }

    /// The distance between slices in rows, if it was set, or follows from the two pitches.
    #[inline]
    pub fn slice_height_rows(&self) -> Option<usize> {
        match self.slice? {
            Slice::Rows(rows) => Some(rows),
            Slice::Bytes(bytes) if bytes.checked_rem(self.pitch?)? == 0 => {
                Some(bytes / self.pitch?)
            }
            Slice::Bytes(_) => None,
        }
    }

    /// The distance between slices in bytes, if it was set, or follows from the pitch and the height.
    #[inline]
    pub fn slice_pitch_bytes(&self) -> Option<usize> {
        match self.slice? {
            Slice::Rows(rows) => self.pitch?.checked_mul(rows),
            Slice::Bytes(bytes) => Some(bytes),
        }
    }

    /// The size of an array's element in bytes, if it is known.
    #[inline]
    pub fn array_element_size(&self) -> Option<usize> {
        self.array.map(|array| array.element_size)
    }

    /// The size of a whole array in elements, rows and slices, if it is known.
    #[inline]
    pub fn array_extent(&self) -> Option<[usize; 3]> {
        self.array.map(|array| array.extent)
    }

    /// Turns one side of a checked copy back into an operand that covers only its region. `unit` is
    /// the size of an element.
    #[inline]
    pub(super) fn of_place(place: &Place, extent: [usize; 3], unit: usize, side: Side) -> Self {
        let [x, y, z] = place.origin;
        if place.kind == MemoryKind::Array || extent[0] == 0 {
            return Self::new(place.kind, place.address, 0).with_encoding(place.encoding).at([
                x / unit,
                y,
                z,
            ]);
        }
        let is_writable = side == Side::Destination || place.kind != MemoryKind::Host;
        let whole =
            Self { is_writable, ..Self::new(place.kind, place.address, place.span(extent)) };
        whole.pitch(place.pitch).slice_height(place.slice_height)
    }

    /// Checks this side against a non-empty `extent`, whose width is in bytes. The origin's x
    /// counts units of `unit` bytes, and `element_size` is the copy's, if it has one.
    #[inline]
    pub(super) fn place(
        &self,
        extent: [usize; 3],
        unit: usize,
        element_size: Option<usize>,
    ) -> Result<Place, Fault> {
        if self.address.is_null() {
            return Err(Fault::Null);
        }
        let [x, y, z] = self.origin;
        let origin = [place::in_bytes(Quantity::Origin(0), x, unit)?, y, z];
        if self.kind == MemoryKind::Array {
            let place = Place::array(self.address, origin, extent)?;
            if let (Some(array), Some(element_size)) = (self.array, element_size) {
                array.check(origin, extent, element_size)?;
            }
            return Ok(Place { encoding: self.encoding, ..place });
        }
        let [right, bottom, back] = place::far_corner(origin, extent)?;
        let is_offset = x != 0 || y != 0 || z != 0;
        let pitch = match self.pitch {
            None if is_offset && (bottom > 1 || back > 1) => return Err(Fault::MissingPitch),
            None => right,
            Some(pitch) => place::check_pitch(pitch, right)?,
        };
        let slice_height = match self.slice {
            None if is_offset && back > 1 => return Err(Fault::MissingSliceHeight),
            None => bottom,
            Some(Slice::Rows(rows)) => rows,
            Some(Slice::Bytes(bytes))
                if place::in_range(Quantity::SlicePitch, bytes)? % pitch == 0 =>
            {
                bytes / pitch
            }
            Some(Slice::Bytes(bytes)) => return Err(Fault::SlicePitch { bytes, pitch }),
        };
        Place::linear(self.kind, self.address, self.len, [pitch, slice_height], origin, extent)
    }
}

/// A device address as any of the APIs gives it: `u64`, `*const T` or `*mut T`. Sealed.
pub trait DeviceAddress: sealed::Sealed {}

impl DeviceAddress for u64 {}
impl<T> DeviceAddress for *const T {}
impl<T> DeviceAddress for *mut T {}

mod sealed {
    use super::{c_void, ptr};

    pub trait Sealed {
        fn into_pointer(self) -> *mut c_void;
    }

    impl Sealed for u64 {
        #[inline]
        fn into_pointer(self) -> *mut c_void {
            ptr::with_exposed_provenance_mut(self as usize)
        }
    }

    impl<T> Sealed for *const T {
        fn into_pointer(self) -> *mut c_void {
            self.cast_mut().cast()
        }
    }

    impl<T> Sealed for *mut T {
        fn into_pointer(self) -> *mut c_void {
            self.cast()
        }
    }
}
