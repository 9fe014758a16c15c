//! Every format of array that the GPU can make, in every descriptor, against the driver's own copy.

use std::ptr::null_mut;

use gpu_memcpy_sys::cuda::*;
use gpu_memcpy_sys::{Operand, Transfer, TransferErrorKind};

use crate::rig::{FUNCTIONS, Memory, Rig};
use crate::support::case::copy_bytes;
use crate::support::pattern;

/// An array, with the extent in bytes, rows and slices that its operand claims.
struct Array<'a> {
    rig: &'a Rig,
    handle: CUarray,
    descriptor: CUDA_ARRAY3D_DESCRIPTOR,
    operand: Operand<'static>,
    bytes: [usize; 3],
}

impl<'a> Array<'a> {
    /// The array itself, or else its planes.
    fn parts(rig: &'a Rig, handle: CUarray) -> Vec<Self> {
        let mut descriptor = Default::default();
        unsafe { rig.driver.cuArray3DGetDescriptor_v2(&mut descriptor, handle) }.result().unwrap();
        match Operand::from_cuda_array(handle, &descriptor) {
            Ok(operand) => {
                let mut bytes = operand.array_extent().unwrap();
                bytes[0] *= operand.array_element_size().unwrap();
                vec![Self { rig, handle, descriptor, operand, bytes }]
            }
            Err(error) => {
                assert!(error.to_string().contains("planar"), "{error}");
                let plane = |index| {
                    let mut plane = null_mut();
                    unsafe { rig.driver.cuArrayGetPlane(&mut plane, handle, index) }
                        .result()
                        .ok()
                        .map(|()| plane)
                };
                let planes: Vec<_> =
                    (0..).map_while(plane).flat_map(|plane| Self::parts(rig, plane)).collect();
                assert!(planes.len() >= 2, "{descriptor:?}");
                planes
            }
        }
    }

    /// Downloads with a descriptor that owes nothing to `Transfer`.
    fn download(&self, [width, height, depth]: [usize; 3]) -> CudaResult<Vec<u8>> {
        let mut bytes = vec![0_u8; width * height * depth];
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: CUmemorytype::Array,
            srcArray: self.handle,
            dstMemoryType: CUmemorytype::Host,
            dstHost: bytes.as_mut_ptr().cast(),
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            ..Default::default()
        };
        unsafe { self.rig.driver.cuCtxSynchronize() }.result()?;
        unsafe { self.rig.driver.cuMemcpy3D_v2(&copy) }.result().map(|()| bytes)
    }

    fn fill(&self, bytes: &[u8]) {
        let (extent, size) =
            (self.operand.array_extent().unwrap(), self.operand.array_element_size().unwrap());
        let whole = Transfer::new(Operand::host(bytes), self.operand, extent, size).unwrap();
        assert_eq!(self.rig.send("cuMemcpy3D_v2", whole), Ok(0));
        assert!(self.download(self.bytes).unwrap() == bytes);
    }

    /// Both CUDA APIs describe the array alike, if the runtime can describe it at all.
    fn is_known_to_the_runtime(&self) -> bool {
        let (mut channels, mut extent) = Default::default();
        let status = unsafe {
            self.rig.runtime.cudaArrayGetInfo(
                &mut channels,
                &mut extent,
                &mut 0,
                self.handle.cast(),
            )
        };
        let described = status
            .result()
            .map(|()| Operand::from_cudart_array(self.handle.cast(), &channels, extent));
        described
            .inspect(|it| assert_eq!(*it, Ok(self.operand), "{channels:?} {:?}", self.descriptor))
            .is_ok()
    }
}

fn send(
    rig: &Rig,
    function: &str,
    transfer: Transfer<'_>,
) -> Result<u32, gpu_memcpy_sys::TransferError> {
    match function {
        "cuMemcpy3DBatchAsync" => {
            Ok(unsafe { rig.driver.memcpy_3d_batch(&mut [transfer.try_into()?], rig.stream) }.0)
        }
        "cudaMemcpy3DBatchAsync" => {
            Ok(unsafe { rig.runtime.memcpy_3d_batch(&mut [transfer.try_into()?], rig.stream) }.0)
        }
        _ => rig.send(function, transfer),
    }
}

/// Copies the far corner of `src` to the origin of `dst`, directly, through the device and through the host. The corner
/// holds the blocks that are only partly inside a compressed array.
fn check_copies(src: &Array<'_>, dst: &Array<'_>, [linear, pinned]: [Operand<'static>; 2]) {
    let (rig, what, size) = (src.rig, src.descriptor, src.operand.array_element_size().unwrap());
    let [width, height, depth] = src.bytes;
    for larger in [[width + size, height, depth], [width, height + 1, depth]] {
        assert!(src.download(larger).is_err(), "{what:?} is larger than {:?}", src.bytes);
    }
    let (bytes, is_known) = (pattern(width * height * depth), src.is_known_to_the_runtime());
    src.fill(&bytes);
    let whole = src.operand.array_extent().unwrap();
    let origin = whole.map(|len| len.min(2) - 1);
    let extent = [0, 1, 2].map(|axis| whole[axis] - origin[axis]);
    let mut expected = vec![0; bytes.len()];
    let in_bytes = |[x, y, z]: [usize; 3]| [x * size, y, z];
    copy_bytes(
        &bytes,
        (in_bytes(origin), [width, height]),
        &mut expected,
        ([0; 3], [width, height]),
        in_bytes(extent),
    );

    let corner = src.operand.at(origin);
    for function in FUNCTIONS.into_iter().chain(["cuMemcpy3DBatchAsync", "cudaMemcpy3DBatchAsync"])
    {
        if function.contains("2D") && depth > 1 {
            continue;
        }
        for path in [
            &[corner, dst.operand][..],
            &[corner, linear, dst.operand],
            &[corner, pinned, dst.operand],
        ] {
            dst.fill(&vec![0; bytes.len()]);
            let may_refuse =
                !is_known || function.starts_with("cudaMemcpy3DPeer") && path[1] == pinned;
            let hops = path.windows(2).map(|hop| Transfer::new(hop[0], hop[1], extent, size));
            match hops.map(|hop| send(rig, function, hop?)).sum() {
                Ok(0) => assert!(
                    dst.download(dst.bytes).unwrap() == expected,
                    "{function} {what:?} {}",
                    path.len()
                ),
                Err(error) if may_refuse && error.kind() == TransferErrorKind::Unsupported => {}
                other => panic!("{function} {what:?} {}: {other:?}", path.len()),
            }
        }
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_every_format_is_right_in_every_descriptor() {
    let rig = Rig::loaded();
    let (linear, mut made) =
        ([Memory::Device, Memory::Pinned].map(|memory| rig.allocate(memory).operand()), Vec::new());
    let shapes = [
        ([14, 10, 0], 0),
        ([2, 2, 0], 0),
        ([16, 8, 3], 0),
        ([14, 10, 2], CUDA_ARRAY3D_LAYERED),
        ([16, 12, 0], CUDA_ARRAY3D_VIDEO_ENCODE_DECODE),
    ];
    for (code, channels) in
        (0..=0xff).flat_map(|code| [1, 2, 3, 4].map(|channels| (code, channels)))
    {
        for ([width, height, depth], flags) in shapes {
            let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
                Width: width,
                Height: height,
                Depth: depth,
                Format: code.into(),
                NumChannels: channels,
                Flags: flags,
            };
            let create = || {
                let mut handle = null_mut();
                unsafe { rig.driver.cuArray3DCreate_v2(&mut handle, &descriptor) }
                    .result()
                    .map(|()| handle)
            };
            let (Ok(src), Ok(dst)) = (create(), create()) else { continue };
            for (src, dst) in Array::parts(&rig, src).iter().zip(&Array::parts(&rig, dst)) {
                check_copies(src, dst, linear);
            }
            made.push(descriptor.Format);
        }
    }
    made.dedup();
    println!("{} formats checked on {}", made.len(), rig.describe());
    assert!(made.contains(&CUarray_format::CU_AD_FORMAT_BC7_UNORM));
}

#[test]
#[ignore = "needs an NVIDIA GPU: run `cargo xtask test --gpu`"]
fn on_gpu_every_level_of_a_compressed_mipmap_is_right() {
    let rig = Rig::loaded();
    let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 40,
        Height: 24,
        Format: CUarray_format::CU_AD_FORMAT_BC1_UNORM,
        NumChannels: 4,
        ..Default::default()
    };
    let [src, dst] = [(); 2].map(|()| {
        let mut mipmap = null_mut();
        unsafe { rig.driver.cuMipmappedArrayCreate(&mut mipmap, &descriptor, 6) }.result().unwrap();
        [0, 1, 2, 3, 4, 5].map(|level| {
            let mut array = null_mut();
            unsafe { rig.driver.cuMipmappedArrayGetLevel(&mut array, mipmap, level) }
                .result()
                .unwrap();
            Array::parts(&rig, array).remove(0)
        })
    });
    assert_eq!(src.each_ref().map(|level| level.bytes[0] / 8), [10, 5, 3, 2, 1, 1]);
    let linear = [Memory::Device, Memory::Pinned].map(|memory| rig.allocate(memory).operand());
    src.iter().zip(&dst).for_each(|(src, dst)| check_copies(src, dst, linear));
}
