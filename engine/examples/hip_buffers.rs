//! Gives a program's own HIP buffers all of the safe calls. Each buffer belongs to one stream, which orders its uses.

use std::error::Error;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{self, null_mut};
use std::rc::Rc;

use gpu_memcpy::hip::{self, hipStream_t};
use gpu_memcpy::{
    Allocator, Buffer, BufferMut, BufferRef, Copier, Copies, Layout, Location, Owner, Runtime,
    SafeCopier, Side, Source,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The program never hands out a stream's handle, so nothing can capture the stream.
struct Stream {
    library: hip::Runtime,
    handle: hipStream_t,
}

struct Allocation {
    stream: Rc<Stream>,
    address: *mut c_void,
    bytes: usize,
}

struct DeviceVec<T>(Allocation, PhantomData<T>);

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: no buffer refers to the stream any more.
        let _ = unsafe { self.library.hipStreamDestroy(self.handle) };
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `hipFree` waits for the copies that use the memory.
        let _ = unsafe { self.stream.library.hipFree(self.address) };
    }
}

struct Adapter(Copier<hip::Runtime>);

impl Owner for Adapter {
    type Handle<'a> = &'a Allocation;
}

// SAFETY: only the safe calls write a vector, and they write valid elements.
unsafe impl<T> Buffer<Adapter, T> for DeviceVec<T> {
    fn buffer_ref(&self) -> BufferRef<'_, Adapter> {
        BufferRef::new(&self.0, self.0.bytes)
    }
}

// SAFETY: no two vectors share an allocation.
unsafe impl<T> BufferMut<Adapter, T> for DeviceVec<T> {
    fn buffer_mut(&mut self) -> BufferRef<'_, Adapter> {
        BufferRef::new(&self.0, self.0.bytes)
    }
}

// SAFETY: the program uses one GPU and never resets it, and every use of a buffer is on the buffer's own stream.
unsafe impl Runtime for Adapter {
    type Api = hip::Runtime;
    type Stream = Stream;
    type Error = Box<dyn Error>;
    type Call<'a> = &'a Stream;

    fn copier(&self) -> &Copier<hip::Runtime> {
        &self.0
    }

    fn raw_stream(stream: &Stream) -> hipStream_t {
        stream.handle
    }

    fn begin<'a>(&'a self, stream: &'a Stream) -> Result<&'a Stream> {
        Ok(stream)
    }

    fn acquire(stream: &mut &Stream, buffer: &mut &Allocation, side: Side) -> Result<Location> {
        match ptr::eq(&*buffer.stream, *stream) {
            true => Ok(Location::on_device(buffer.address)),
            false => Err(format!("the {side} belongs to another stream").into()),
        }
    }

    unsafe fn submit(stream: &Stream, copies: Copies<'_, hip::Runtime>) -> Result<()> {
        // SAFETY: the stream is live, and it is the only stream of the acquired buffers.
        Ok(unsafe { copies.enqueue(stream.handle) }?)
    }
}

// SAFETY: the allocation has room for `len` elements, and HIP aligns it to 256 bytes.
unsafe impl<T> Allocator<T> for Adapter {
    type Buffer = DeviceVec<T>;
    type OwningStream = Rc<Stream>;

    unsafe fn allocate(&self, stream: &Rc<Stream>, len: usize) -> Result<DeviceVec<T>> {
        const { assert!(align_of::<T>() <= 256) };
        let (mut address, bytes) = (null_mut(), len * size_of::<T>());
        // SAFETY: `address` is valid for a write.
        unsafe { stream.library.hipMalloc(&mut address, bytes) }.result()?;
        Ok(DeviceVec(Allocation { stream: stream.clone(), address, bytes }, PhantomData))
    }
}

fn new_stream(library: &hip::Runtime) -> Result<Rc<Stream>> {
    let mut handle = null_mut();
    // SAFETY: `handle` is valid for a write.
    unsafe { library.hipStreamCreateWithFlags(&mut handle, 0) }.result()?;
    Ok(Rc::new(Stream { library: library.clone(), handle }))
}

fn main() -> Result<()> {
    // SAFETY: the installed library is AMD's, and the program never resets the GPU.
    let library = unsafe { hip::Runtime::load() }?;
    let copier = SafeCopier::from_runtime(Adapter(unsafe { Copier::new(&library) }?));
    let (stream, other_stream) = (new_stream(&library)?, new_stream(&library)?);

    let matrix = copier.contiguous(&stream, &[1_u8, 2, 3, 4, 5, 6])?;
    let columns = Source::new(&matrix, Layout::packed(&[2, 3])?.transpose(0, 1)?).cast::<f32>();
    let ones = Source::new(&[1.0_f32], Layout::strided(&[3, 1], &[0, 0], 0)?);
    let joined = copier.concat(&stream, 1, [columns, ones])?;
    assert_eq!(copier.to_vec(&stream, &joined)?, [1.0, 4.0, 1.0, 2.0, 5.0, 1.0, 3.0, 6.0, 1.0]);
    assert!(copier.to_vec(&other_stream, &joined).is_err());
    println!("ok: the program's own HIP buffers were transposed, cast and joined");
    Ok(())
}
