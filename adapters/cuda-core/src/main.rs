//! Gives the buffers of NVIDIA's `cuda-core` crate all of the safe calls.
//!
//! cuda-core protects a buffer with a lease. While a lease lasts, the buffer is not freed, and a conflicting use on
//! another stream fails. So the adapter takes a lease on each buffer, and keeps the leases until the copies end.

use std::error::Error;
use std::sync::Arc;

use cuda_core::{AllocationLease, Context, DeviceBuffer, DeviceCopy, RawDeviceBuffer, Stream};
use gpu_memcpy::cuda::{CUstream, Driver};
use gpu_memcpy::{
    Allocator, Buffer, BufferMut, BufferRef, Copier, Copies, Layout, Location, Owner, Runtime,
    SafeCopier, Side, Source,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Fields drop in this order, so the context outlives the copier.
struct Adapter {
    copier: Copier,
    context: Arc<Context>,
}

struct Handle<'a> {
    storage: &'a RawDeviceBuffer,
    is_written: bool,
}

struct Call<'a> {
    stream: &'a Stream,
    leases: Vec<AllocationLease>,
}

/// Dropping a call hands over its leases, so that even a panic leaves the buffers protected.
impl Drop for Call<'_> {
    fn drop(&mut self) {
        // If cuda-core cannot record the end of the copies, it keeps the lease for ever, which is safe.
        self.leases.drain(..).for_each(|lease| _ = lease.retain_until_complete(self.stream));
    }
}

impl Owner for Adapter {
    type Handle<'a> = Handle<'a>;
}

// SAFETY: cuda-core's safe calls keep a buffer's elements valid.
unsafe impl<T: DeviceCopy> Buffer<Adapter, T> for DeviceBuffer<T> {
    fn buffer_ref(&self) -> BufferRef<'_, Adapter> {
        BufferRef::new(Handle { storage: self.storage(), is_written: false }, self.num_bytes())
    }
}

// SAFETY: cuda-core's safe calls never make two typed buffers that share a byte.
unsafe impl<T: DeviceCopy> BufferMut<Adapter, T> for DeviceBuffer<T> {
    fn buffer_mut(&mut self) -> BufferRef<'_, Adapter> {
        BufferRef::new(Handle { storage: self.storage(), is_written: true }, self.num_bytes())
    }
}

// SAFETY: the leases order the buffers' uses, and cuda-core can begin a capture only in an unsafe call.
unsafe impl Runtime for Adapter {
    type Api = Driver;
    type Stream = Stream;
    type Error = Box<dyn Error>;
    type Call<'a> = Call<'a>;

    fn copier(&self) -> &Copier {
        &self.copier
    }

    fn raw_stream(stream: &Stream) -> CUstream {
        stream.cu_stream().cast()
    }

    fn begin<'a>(&'a self, stream: &'a Stream) -> Result<Call<'a>> {
        if stream.context().as_ref() != self.context.as_ref() {
            return Err("the stream belongs to another context than the copier's".into());
        }
        self.context.bind_to_thread()?;
        Ok(Call { stream, leases: Vec::new() })
    }

    fn acquire(call: &mut Call<'_>, buffer: &mut Handle<'_>, _: Side) -> Result<Location> {
        // A lease is refused for a buffer of another context.
        call.leases.push(buffer.storage.acquire(call.stream, buffer.is_written, false)?);
        Ok(Location::on_device(buffer.storage.cu_deviceptr()))
    }

    unsafe fn submit(call: Call<'_>, copies: Copies<'_, Driver>) -> Result<()> {
        // SAFETY: the stream is live, and the call has a lease on each buffer.
        Ok(unsafe { copies.enqueue(Self::raw_stream(call.stream)) }?)
    }
}

// SAFETY: cuda-core allocates as many elements as it is asked for.
unsafe impl<T: DeviceCopy> Allocator<T> for Adapter {
    type Buffer = DeviceBuffer<T>;
    type OwningStream = Arc<Stream>;

    unsafe fn allocate(&self, stream: &Arc<Stream>, len: usize) -> Result<DeviceBuffer<T>> {
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { DeviceBuffer::uninitialized_async(stream, len) }?)
    }
}

fn main() -> Result<()> {
    let context = Context::new(0)?;
    let stream = context.new_stream()?;
    context.bind_to_thread()?;
    // SAFETY: cuda-core has loaded the same library, and the adapter keeps the context alive.
    let copier = SafeCopier::from_runtime(Adapter {
        copier: unsafe { Copier::new(&Driver::load()?) }?,
        context,
    });

    let matrix = DeviceBuffer::from_host(&stream, &[1_u8, 2, 3, 4, 5, 6])?;
    let columns = Source::new(&matrix, Layout::packed(&[2, 3])?.transpose(0, 1)?).cast::<f32>();
    let ones = Source::new(&[1.0_f32], Layout::strided(&[3, 1], &[0, 0], 0)?);
    let joined = copier.concat(&stream, 1, [columns, ones])?;
    assert_eq!(joined.to_host_vec(&stream)?, [1.0, 4.0, 1.0, 2.0, 5.0, 1.0, 3.0, 6.0, 1.0]);
    println!("ok: cuda-core's buffers were transposed, cast and joined");
    Ok(())
}
