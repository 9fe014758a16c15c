//! Turns 32 pitched BGR frames into one normalised planar f16 batch, in one call. Needs an NVIDIA GPU.

#![forbid(unsafe_code)]

use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Copier, Source};
use half::f16;

const FRAMES: usize = 32;
const SIDE: usize = 224;
/// The bytes from one row of a frame to the next.
const PITCH: usize = 768;

/// ImageNet's, for red, green and blue.
const MEANS: [f32; 3] = [0.485, 0.456, 0.406];
const DEVIATIONS: [f32; 3] = [0.229, 0.224, 0.225];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let copier = Copier::for_gpu(0)?;
    let stream = copier.context().default_stream();
    let frame = |number| (0..SIDE * PITCH).map(|at| ((at + 7 * number) % 251) as u8).collect();
    let on_host: Vec<Vec<u8>> = (0..FRAMES).map(frame).collect();
    let frames =
        on_host.iter().map(|frame| stream.clone_htod(frame)).collect::<Result<Vec<_>, _>>()?;

    // Each frame is seen as a batch of one image, with the planes red, green and blue.
    let planes = Layout::strided(&[1, SIDE, SIDE, 3], &[0, PITCH as isize, 3, 1], 0)?
        .flip(3)?
        .permute(&[0, 3, 1, 2])?;
    let scales = DEVIATIONS.map(|deviation| 1.0 / 255.0 / deviation);
    let biases = [0, 1, 2].map(|channel| -MEANS[channel] / DEVIATIONS[channel]);
    let sources = frames.iter().map(|frame| {
        Source::new(frame, planes.clone()).converted::<f16>().scaled_along(1, &scales, &biases)
    });
    let batch = copier.concat(&stream, 0, sources)?;

    for (index, plane) in stream.clone_dtoh(&batch)?.chunks(SIDE * SIDE).enumerate() {
        let (frame, channel) = (&on_host[index / 3], index % 3);
        let pixel = |at: usize| f32::from(frame[at / SIDE * PITCH + at % SIDE * 3 + 2 - channel]);
        let expected = (0..SIDE * SIDE)
            .map(|at| f16::from_f32(pixel(at).mul_add(scales[channel], biases[channel])));
        assert!(plane.iter().copied().eq(expected));
    }
    println!("ok: {FRAMES} BGR frames became one f16 batch of [{FRAMES}, 3, {SIDE}, {SIDE}]");
    Ok(())
}
