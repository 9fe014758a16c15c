//! Gathers a batch's kernel copies into tables, so that many share a launch.

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::{CUDA_MEMCPY3D, CUstream};

use crate::call::{Call, Engine, Plan};
use crate::error::BatchError;
use crate::kernel::{TABLE_COPY_BYTES, Table};
use crate::region;

/// # Safety
/// As for `Copier::copy_batch`.
pub unsafe fn copy(
    engine: &Engine,
    transfers: &[Transfer<'_>],
    stream: CUstream,
) -> Result<(), BatchError> {
    // SAFETY: the caller vouches for the stream.
    let mut call = unsafe { Call::new(engine, stream, transfers.len()) };
    let launch = |table: &Table, index| {
        let (Ok(kernels), 1..) = (&engine.kernels, table.blocks) else { return Ok(()) };
        // SAFETY: each region in the table is proven, by its own plan or by its precedent's.
        let result = unsafe { kernels.copy_table(&engine.gpu, table, stream) };
        result.map_err(|status| BatchError { index, status })
    };
    // The table that is being filled, the index of its first copy, and its last planned copy.
    let (mut table, mut first, mut precedent) = (Table::new(), 0, None::<Precedent>);
    for (index, transfer) in transfers.iter().enumerate() {
        let copy = CUDA_MEMCPY3D::from(*transfer);
        if precedent
            .as_ref()
            .and_then(|last| last.offsets(&copy))
            .is_some_and(|offsets| table.repeat(offsets))
        {
            continue;
        }
        match call.plan(transfer) {
            Plan::Kernel(_, region, reach, slack) if region.bytes() <= TABLE_COPY_BYTES => {
                while !table.push(&region, reach) {
                    launch(&table, first)?;
                    (table, first) = (Table::new(), index);
                }
                precedent = Some(Precedent::new(&copy, slack));
            }
            // SAFETY: the caller's promise is the same.
            plan => match unsafe { call.run(plan, transfer) } {
                Ok(()) => first += usize::from(table.blocks == 0),
                Err(status) => return launch(&table, first).and(Err(BatchError { index, status })),
            },
        }
    }
    launch(&table, first)
}

/// A planned copy. Another of its shape within the same mappings needs no plan of its own, which
/// would take the CPU longer than the copy takes the GPU.
struct Precedent {
    shape: [usize; 9],
    addresses: [usize; 2],
    slack: [[usize; 2]; 2],
}

impl Precedent {
    fn new(copy: &CUDA_MEMCPY3D, slack: [[usize; 2]; 2]) -> Self {
        Self { shape: shape(copy), addresses: region::addresses(copy), slack }
    }

    /// How far each side of `copy` is from this one's, if `copy` can follow it.
    #[inline]
    fn offsets(&self, copy: &CUDA_MEMCPY3D) -> Option<[i32; 2]> {
        if shape(copy).iter().zip(&self.shape).any(|(new, old)| new != old) {
            return None;
        }
        let offset = |side: usize| {
            let (distance, [back, forth]) = (
                region::addresses(copy)[side].wrapping_sub(self.addresses[side]),
                self.slack[side],
            );
            i32::try_from(distance as isize)
                .ok()
                .filter(|_| distance.wrapping_add(back) <= back + forth)
        };
        Some([offset(0)?, offset(1)?])
    }
}

/// All of a linear copy but its addresses.
#[inline]
fn shape(copy: &CUDA_MEMCPY3D) -> [usize; 9] {
    let [src_type, dst_type] = [copy.srcMemoryType.0 as usize, copy.dstMemoryType.0 as usize];
    [
        copy.WidthInBytes,
        copy.Height,
        copy.Depth,
        src_type,
        copy.srcPitch,
        copy.srcHeight,
        dst_type,
        copy.dstPitch,
        copy.dstHeight,
    ]
}

#[cfg(test)]
mod tests {
    use gpu_memcpy_sys::Operand;

    use super::*;

    #[test]
    fn rule_2_a_precedent_covers_only_its_shape_within_its_mappings() {
        let device = |offset: i64| Operand::device(((1 << 40) + offset) as u64, 1000);
        let copy = |src, dst| Transfer::of::<u8>(src, dst, [8, 4, 1]).unwrap().into();
        let precedent = Precedent::new(&copy(device(0), device(0)), [[10, 20], [1 << 35, 0]]);
        let offsets = |src, dst| precedent.offsets(&copy(src, dst));
        assert_eq!(offsets(device(-10), device(-5)), Some([-10, -5]));
        assert_eq!(offsets(device(20), device(0)), Some([20, 0]));
        for (src, dst) in [(-11, 0), (21, 0), (0, 1), (0, -1 << 32)] {
            assert_eq!(offsets(device(src), device(dst)), None);
        }
        assert_eq!(offsets(device(0).pitch(9), device(0)), None);
        assert_eq!(offsets(device(0), Operand::unified(1_u64 << 40, 1000)), None);
    }
}
