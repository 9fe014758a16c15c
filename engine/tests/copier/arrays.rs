//! An array on either side of a transfer or of a view.

use gpu_memcpy::{Conversion, Layout, Operand, Scalar, Transfer, View, ViewCopy, ViewErrorKind};

use crate::platforms::by_speed;
use crate::support::Memory::*;
use crate::support::{Rig, Sample, random_bytes};

tests!([fake, nvidia, hip]: an_array_is_copied_by_the_vendor, a_planar_frame_becomes_semi_planar_arrays, a_surface_becomes_a_tensor_in_one_call);
tests!([fake, nvidia, hip]: boxes_of_any_array_are_right, a_shift_within_one_array_is_right);

/// The vendors' numbers of formats.
const UNSIGNED_8: usize = 1;
const UNSIGNED_16: usize = 2;
const UNSIGNED_32: usize = 3;

/// A new array of random bytes, and those bytes. A depth of 0 makes a 2D array.
fn random_array(
    rig: &Rig,
    format: usize,
    channels: usize,
    extent: [usize; 3],
) -> (Operand<'static>, Vec<u8>) {
    let (handle, size, extent) = (
        rig.new_array(format, channels, extent),
        channels << (format - 1),
        extent.map(|len| len.max(1)),
    );
    let mut bytes = random_bytes(handle as u64, extent.iter().product::<usize>() * size);
    let array = Operand::array_of(handle as _, size, extent);
    rig.exchange_with_array(array, &mut bytes, true);
    (array, bytes)
}

fn bytes_of(rig: &Rig, array: Operand<'_>, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rig.exchange_with_array(array, &mut bytes, false);
    bytes
}

fn packed(shape: &[usize]) -> Layout {
    Layout::packed(shape).unwrap()
}

fn an_array_is_copied_by_the_vendor(rig: &Rig) {
    let array = rig.new_array(UNSIGNED_32, 1, [8; 3]);
    let (copier, source, mut back) =
        (rig.copier(), random_bytes(2, 32 * 4 * 3), [0_u8; 16 * 3 * 3]);
    let (mut changing, corner) =
        (source.clone(), Operand::array_of(array as _, 4, [8; 3]).at([1, 2, 3]));
    let upload =
        Transfer::of::<u32>(Operand::host(&changing).pitch(32).slice_height(4), corner, [4, 3, 3])
            .unwrap();
    assert_eq!(copier.route(rig, &upload).unwrap(), "Driver(Array)");
    let _gate = crate::platforms::Gate::close_briefly(rig);
    copier.copy(rig, &upload).unwrap();
    changing.fill(0);
    copier
        .copy(rig, &Transfer::of::<u32>(corner, Operand::host_mut(&mut back), [4, 3, 3]).unwrap())
        .unwrap();
    assert!(
        back.chunks(16).eq(source
            .chunks(128)
            .flat_map(|slice| slice.chunks(32).take(3))
            .map(|row| &row[..16]))
    );
}

/// Each plane of a 16-bit 4:4:4 frame takes one call. The two chroma planes share an array of two channels.
fn a_planar_frame_becomes_semi_planar_arrays(rig: &Rig) {
    let (copier, [width, height]) = (rig.copier(), [70, 33]);
    let (plane_bytes, planes) = (2 * width * height, packed(&[3, height, width]));
    let frame = random_bytes(1, 3 * plane_bytes);
    let on_device = rig.holding(Device, &frame);
    let [luma, chroma] =
        [1, 2].map(|channels| random_array(rig, UNSIGNED_16, channels, [width, height, 0]).0);
    let channel = |index| packed(&[height, width, 2]).index(2, index).unwrap();
    for (plane, (array, layout)) in
        [(luma, packed(&[height, width])), (chroma, channel(0)), (chroma, channel(1))]
            .into_iter()
            .enumerate()
    {
        let src = View::of::<u16>(on_device.operand(), planes.index(0, plane).unwrap()).unwrap();
        copier
            .copy_view(rig, &ViewCopy::new(src, View::of::<u16>(array, layout).unwrap()).unwrap())
            .unwrap();
    }
    let [y, u, v] = [0, 1, 2].map(|plane| &frame[plane * plane_bytes..][..plane_bytes]);
    let interleaved: Vec<_> =
        u.chunks(2).zip(v.chunks(2)).flat_map(|(u, v)| [u, v].concat()).collect();
    assert!(
        bytes_of(rig, luma, plane_bytes) == y
            && bytes_of(rig, chroma, 2 * plane_bytes) == interleaved
    );
}

fn a_surface_becomes_a_tensor_in_one_call(rig: &Rig) {
    let ((surface, bytes), tensor) =
        (random_array(rig, UNSIGNED_8, 4, [50, 40, 0]), rig.allocate(Device, 3 * 30 * 20 * 4));
    let crop = Layout::strided(&[3, 30, 20], &[-1, 200, 4], 5 * 200 + 7 * 4 + 2).unwrap();
    let (src, dst) = (
        View::of::<u8>(surface, crop).unwrap(),
        View::of::<f32>(tensor.operand(), packed(&[3, 30, 20])).unwrap(),
    );
    let copy =
        ViewCopy::converting(src, dst, Conversion::new(Scalar::U8, Scalar::F32).scaled(0.5, 1.0))
            .unwrap();
    let copier = rig.copier();
    assert_eq!(copier.route_view(rig, &copy).unwrap(), "Indirect(Array)");
    copier.copy_view(rig, &copy).unwrap();
    let pixel = |at: usize| bytes[(5 + at / 20 % 30) * 200 + (7 + at % 20) * 4 + 2 - at / 600];
    assert!(
        rig.read(tensor)
            .into_iter()
            .eq((0..1800).flat_map(|at| (f32::from(pixel(at)) * 0.5 + 1.0).to_le_bytes()))
    );
    assert_eq!(
        unsafe { copy.run_on_host() }.unwrap_err().view_error().unwrap().kind(),
        ViewErrorKind::Unsupported
    );
}

/// The views are crops, steps, flips and permutations of the channels, so the copy touches only a box of the array.
fn boxes_of_any_array_are_right(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), crate::random::rng(9));
    for _ in 0..by_speed(rig, 60, 600) {
        let (format, channels) = (rng.usize(1..=3), 1 << rng.u32(..3));
        let extent @ [width, height, depth] = [rng.usize(1..40), rng.usize(1..12), rng.usize(..4)];
        let ((array, bytes), mut layout) = (
            random_array(rig, format, channels, extent),
            packed(&[depth.max(1), height, width, channels]),
        );
        let is_plain = rng.bool();
        for axis in 0..if is_plain { 3 } else { 4 } {
            let (len, step) =
                (layout.shape()[axis], if is_plain { 1 } else { rng.choice([1, 1, 2]).unwrap() });
            let start = rng.usize(..len);
            layout = layout.slice(axis, start..rng.usize(start + 1..=len), step).unwrap();
            if !is_plain && rng.u8(..4) == 0 {
                layout = layout.flip(axis).unwrap();
            }
        }
        let layout = if is_plain {
            layout
        } else {
            layout.transpose(rng.usize(..4), rng.usize(..4)).unwrap()
        };
        let from_array = Sample::between(
            1 << (format - 1),
            [layout.clone(), Layout::packed_at(layout.shape(), rng.usize(..3)).unwrap()],
        );
        let memory = rng.choice([Device, Pinned, Pageable, Managed]).unwrap();
        let before = random_bytes(2, from_array.len(1));
        let linear = rig.holding(memory, &before);
        let (sample, operands, [source, mut expected]) = match rng.bool() {
            true => (from_array, [array, linear.operand()], [bytes, before]),
            false => (from_array.reversed(), [linear.operand(), array], [before, bytes]),
        };
        sample.apply(&source, &mut expected);
        copier
            .copy_view(
                rig,
                &sample.copy([0, 1].map(|side| sample.view(side, operands[side], None)), None),
            )
            .unwrap();
        let actual = if operands[0] == array {
            rig.read(linear)
        } else {
            bytes_of(rig, array, expected.len())
        };
        assert!(actual == expected, "{extent:?} of {channels} channels, {memory:?}: {sample:?}");
        rig.free(linear);
    }
}

fn a_shift_within_one_array_is_right(rig: &Rig) {
    let (array, mut bytes) = random_array(rig, UNSIGNED_32, 1, [8, 9, 0]);
    let shift = Transfer::of::<u32>(array, array.at([0, 1, 0]), [8, 8, 1]).unwrap();
    rig.copier().copy(rig, &shift).unwrap();
    bytes.copy_within(..8 * 32, 32);
    assert!(bytes_of(rig, array, bytes.len()) == bytes);
}

#[test]
fn a_packed_video_array_is_refused() {
    use gpu_memcpy::cuda::{CUDA_ARRAY3D_DESCRIPTOR, CUarray_format};

    let rig = &crate::platforms::fake_rig(Default::default());
    let descriptor = CUDA_ARRAY3D_DESCRIPTOR {
        Width: 4,
        Height: 1,
        Format: CUarray_format::CU_AD_FORMAT_YUY2,
        NumChannels: 4,
        ..Default::default()
    };
    let array =
        Operand::from_cuda_array(rig.new_array(UNSIGNED_32, 1, [4, 1, 0]) as _, &descriptor)
            .unwrap();
    let [src, dst] = [array, rig.allocate(Device, 16).operand()]
        .map(|side| View::of::<u32>(side, packed(&[4])).unwrap());
    let error = rig.copier().copy_views(rig, &[ViewCopy::new(src, dst).unwrap()]).unwrap_err();
    assert!(error.message.contains("source is a packed video array"), "{error:?}");
}
