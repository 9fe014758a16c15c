//! Replays 2,000 calls recorded on an H200 with driver 580.
//!
//! Both buffers are 16,384 bytes: the source is `support::pattern`, and the destination starts as
//! 0xFF. `result` is the driver's status, and `dst_crc32` the CRC-32 of the destination afterwards.

mod support;

use std::ptr::null_mut;

use gpu_memcpy_sys::Transfer;
use gpu_memcpy_sys::cuda::CUmemorytype;
use support::case::{Case, RawSide};

#[test]
fn validate_and_run_on_host_agree_with_the_driver() {
    let mut source = support::pattern(16384);
    let rows: Vec<_> = include_str!("data/driver-verdicts.csv").lines().skip(1).collect();
    assert_eq!(rows.len(), 2000);
    for row in rows {
        let cells: Vec<_> = row.split(',').collect();
        let number = |column: usize| cells[column].parse::<usize>().unwrap();
        let side = |column: usize, buffer: &mut [u8]| {
            let memory_type = match cells[column] {
                "host" | "pinned" => CUmemorytype::Host,
                "device" => CUmemorytype::Device,
                "unified" => CUmemorytype::Unified,
                other => panic!("{other}"),
            };
            let [x, y, z, pitch, height] = [1, 2, 3, 4, 5].map(|offset| number(column + offset));
            RawSide::new(memory_type, buffer.as_mut_ptr().cast(), [x, y, z], [pitch, height])
        };
        let mut target = vec![0xFF; 16384];
        let case = Case {
            src: side(4, &mut source),
            dst: side(10, &mut target),
            extent: [1, 2, 3].map(number),
        };

        macro_rules! check {
            ($descriptor:expr) => {
                ($descriptor.validate(), Transfer::try_from(&$descriptor))
            };
        }
        let (verdict, transfer) = match cells[0] {
            "cuMemcpy2D_v2" | "cuMemcpy2DUnaligned_v2" => check!(case.driver_2d()),
            "cuMemcpy3D_v2" => check!(case.driver_3d()),
            "cuMemcpy3DPeer" => check!(case.driver_peer(null_mut())),
            "cudaMemcpy3DPeer" => check!(case.runtime_peer(1)),
            other => panic!("{other}"),
        };
        assert_eq!(verdict.is_ok(), number(16) == 0, "{row}: {verdict:?}");
        assert_eq!(transfer.and_then(|transfer| unsafe { transfer.run_on_host() }), verdict);
        assert_eq!(crc32fast::hash(&target), u32::from_str_radix(cells[17], 16).unwrap(), "{row}");
    }
}
