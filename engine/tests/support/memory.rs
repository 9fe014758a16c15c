//! Buffers in every kind of memory.

use gpu_memcpy::{Operand, Transfer};

use super::Rig;

/// The granularity of virtual memory.
pub const PAGE: usize = 2 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Memory {
    Device,
    Pool,
    Vmm,
    Pinned,
    WriteCombined,
    Registered,
    Pageable,
    Managed,
    /// Its buffer's address is the array's handle, so the buffer has no parts.
    Array,
    /// These belong to the rig's neighbour.
    OtherDevice,
    OtherPinned,
}

impl Memory {
    pub fn is_host(self) -> bool {
        matches!(
            self,
            Self::Pinned
                | Self::WriteCombined
                | Self::Registered
                | Self::Pageable
                | Self::OtherPinned
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    pub memory: Memory,
    pub address: usize,
    pub len: usize,
}

impl Buffer {
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { address: self.address + offset, len, ..self }
    }

    pub fn from(self, offset: usize) -> Self {
        self.part(offset, self.len - offset)
    }

    pub fn operand(self) -> Operand<'static> {
        match self.memory {
            Memory::Array => Operand::array_of(self.address as _, 4, array_extent(self.len)),
            Memory::Managed => Operand::unified(self.address as u64, self.len),
            memory if memory.is_host() => Operand::host_mut_ptr(self.address as *mut u8, self.len),
            _ => Operand::device(self.address as u64, self.len),
        }
    }

    /// The contents of host memory that no stream is using.
    pub fn bytes(self) -> &'static mut [u8] {
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.len) }
    }
}

impl Rig {
    pub fn allocate(&self, memory: Memory, len: usize) -> Buffer {
        let in_neighbour = |memory| {
            self.neighbour().make_current();
            let address = self.neighbour().allocate(memory, len).address;
            self.make_current();
            address
        };
        let address = match memory {
            Memory::Device => ask!(self, cuMemAlloc_v2 | hipMalloc(len)),
            Memory::Pool => ask!(self, cuMemAllocAsync | hipMallocAsync(len, self.stream)),
            Memory::Pinned => ask!(self, cuMemHostAlloc | hipHostMalloc(len, 0)),
            Memory::WriteCombined => ask!(self, cuMemHostAlloc | hipHostMalloc(len, 4)),
            Memory::Managed => ask!(self, cuMemAllocManaged | hipMallocManaged(len, 1)),
            Memory::Vmm => {
                self.map(self.reserve(len.next_multiple_of(PAGE)), len.next_multiple_of(PAGE), 3)
            }
            Memory::Pageable | Memory::Registered => unsafe {
                std::alloc::alloc_zeroed(whole_pages(len)) as usize
            },
            Memory::Array => self.new_array(UNSIGNED_32, 1, array_extent(len)),
            Memory::OtherDevice => in_neighbour(Memory::Device),
            Memory::OtherPinned => in_neighbour(Memory::Pinned),
        };
        if memory == Memory::Registered {
            call!(self, cuMemHostRegister_v2 | hipHostRegister(address, len, 0));
        }
        Buffer { memory, address, len }
    }

    /// AMD's GPUs for data centres have no arrays.
    pub fn has_arrays(&self) -> bool {
        let (mut array, descriptor) = (0_usize, [1, 0, 0, 1_usize << 32 | 1, 0]);
        let status = self.status_of(
            &["cuArray3DCreate_v2", "hipArray3DCreate"],
            &[&raw mut array as usize, descriptor.as_ptr() as usize],
        );
        (status == 0).then(|| call!(self, cuArrayDestroy | hipArrayDestroy(array))).is_some()
    }

    /// Both vendors' descriptors have the same form, and the same numbers for their formats.
    pub fn new_array(
        &self,
        format: usize,
        channels: usize,
        [width, height, depth]: [usize; 3],
    ) -> usize {
        let descriptor = [width, height, depth, channels << 32 | format, 0];
        ask!(self, cuArray3DCreate_v2 | hipArray3DCreate(descriptor.as_ptr()))
    }

    /// Copies all of an array to the bytes, or the reverse.
    pub fn exchange_with_array(&self, array: Operand<'_>, bytes: &mut Vec<u8>, is_upload: bool) {
        let (extent, size, len) =
            (array.array_extent().unwrap(), array.array_element_size().unwrap(), bytes.len());
        bytes.resize(extent.iter().product::<usize>() * size, 0);
        let host = Operand::host_mut(bytes);
        let [src, dst] = if is_upload { [host, array] } else { [array, host] };
        self.vendor_copy(&Transfer::new(src, dst, extent, size).unwrap());
        self.synchronize();
        bytes.truncate(len);
    }

    /// Most tests never free, since the process is short.
    pub fn free(&self, Buffer { memory, address, len }: Buffer) {
        self.synchronize();
        match memory {
            Memory::Device | Memory::Pool | Memory::Managed | Memory::OtherDevice => {
                call!(self, cuMemFree_v2 | hipFree(address))
            }
            Memory::Pinned | Memory::WriteCombined | Memory::OtherPinned => {
                call!(self, cuMemFreeHost | hipHostFree(address))
            }
            Memory::Registered => call!(self, cuMemHostUnregister | hipHostUnregister(address)),
            Memory::Vmm => {
                call!(self, cuMemUnmap | hipMemUnmap(address, len.next_multiple_of(PAGE)))
            }
            Memory::Array => call!(self, cuArrayDestroy | hipArrayDestroy(address)),
            Memory::Pageable => {}
        }
        if matches!(memory, Memory::Pageable | Memory::Registered) {
            unsafe { std::alloc::dealloc(address as *mut u8, whole_pages(len)) };
        }
    }

    pub fn reserve(&self, len: usize) -> usize {
        ask!(self, cuMemAddressReserve | hipMemAddressReserve(len, 0, 0, 0))
    }

    /// Maps new memory at `address`, and returns that. `access` is 0 for none, 1 for reading or 3 for writing too.
    pub fn map(&self, address: usize, len: usize, access: u32) -> usize {
        // Both vendors' structs for an allocation and for an access have this form. The location is a device.
        let (properties, permission) =
            ([1, 0, 1, self.gpu as u32, 0, 0, 0, 0], [1, self.gpu as u32, access]);
        let handle = ask!(self, cuMemCreate | hipMemCreate(len, properties.as_ptr(), 0));
        call!(self, cuMemMap | hipMemMap(address, len, 0, handle, 0));
        call!(self, cuMemRelease | hipMemRelease(handle));
        if access != 0 {
            call!(self, cuMemSetAccess | hipMemSetAccess(address, len, permission.as_ptr(), 1));
        }
        address
    }

    pub fn write(&self, buffer: Buffer, bytes: &[u8]) {
        self.synchronize();
        match buffer.memory.is_host() {
            _ if buffer.memory == Memory::Array => {
                self.exchange_with_array(buffer.operand(), &mut bytes[..buffer.len].to_vec(), true)
            }
            true => buffer.bytes().copy_from_slice(&bytes[..buffer.len]),
            false => {
                self.flat_copy(bytes[..buffer.len].as_ptr() as usize, buffer.address, buffer.len)
            }
        }
        self.synchronize();
    }

    pub fn read(&self, buffer: Buffer) -> Vec<u8> {
        self.synchronize();
        if buffer.memory.is_host() {
            return buffer.bytes().to_vec();
        }
        let mut bytes = vec![0_u8; buffer.len];
        match buffer.memory {
            Memory::Array => self.exchange_with_array(buffer.operand(), &mut bytes, false),
            _ => self.flat_copy(buffer.address, bytes.as_mut_ptr() as usize, buffer.len),
        }
        self.synchronize();
        bytes
    }

    /// A buffer that holds `bytes`.
    pub fn holding(&self, memory: Memory, bytes: &[u8]) -> Buffer {
        let buffer = self.allocate(memory, bytes.len());
        self.write(buffer, bytes);
        buffer
    }
}

const UNSIGNED_32: usize = 3;

/// The extent, in elements of 4 bytes, of an array that holds `len` bytes.
fn array_extent(len: usize) -> [usize; 3] {
    [256, 16, len.div_ceil(16 << 10).max(1)]
}

/// This keeps registrations off each other's pages.
fn whole_pages(len: usize) -> std::alloc::Layout {
    std::alloc::Layout::from_size_align(len.max(1), 4096).unwrap().pad_to_align()
}
