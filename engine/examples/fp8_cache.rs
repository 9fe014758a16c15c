//! Writes keys into an 8-bit attention cache from a graph, which reads their slots and their scales anew at each
//! replay. Needs an NVIDIA GPU.

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use float8::F8E4M3;
use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Copier, Source, Target};
use half::bf16;

const BLOCKS: usize = 256;
const HEADS: usize = 4;
const SLOTS_IN_BLOCK: usize = 16;
const DEPTH: usize = 128;
const TOKENS: usize = 7;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let copier = Copier::for_gpu(0)?;
    // SAFETY: all work is on one stream, and the buffers outlive the graph. cudarc needs this for any capture.
    unsafe { copier.context().disable_event_tracking() };
    let stream = copier.context().new_stream()?;

    let keys: Vec<_> = (0..TOKENS * HEADS * DEPTH)
        .map(|number| bf16::from_f32(number as f32 / 7.0 - 250.0))
        .collect();
    let tokens = stream.clone_htod(&keys)?;
    let (mut slots, mut scales) =
        (stream.alloc_zeros::<i64>(TOKENS)?, stream.alloc_zeros::<f32>(HEADS)?);
    let mut expected = vec![F8E4M3::ZERO; BLOCKS * HEADS * SLOTS_IN_BLOCK * DEPTH];
    let mut cache = stream.clone_htod(&expected)?;

    // The cache is stored as [block, head, slot, depth]. A slot's number counts blocks and slots together.
    let by_slot = Layout::packed(&[BLOCKS, HEADS, SLOTS_IN_BLOCK, DEPTH])?.transpose(1, 2)?;
    let source = Source::new(&tokens, Layout::packed(&[TOKENS, HEADS, DEPTH])?);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    copier.copy(
        &stream,
        source.divided_by(&scales, Some(1)).cast::<F8E4M3>(),
        Target::new(&mut cache, by_slot).select_by(0..2, &slots).with_padding(-1),
    )?;
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?
        .ok_or("the graph is empty")?;

    // A slot of -1 is padding, and its token is skipped.
    for (step, step_scales) in [
        ([0, 17, -1, 4095, 300, -1, 31], [1.0, 0.7, 2.0, 3.0]),
        ([1, 18, 2000, -1, 301, -1, 32], [0.25, 1.5, 9.0, 0.6]),
    ] {
        stream.memcpy_htod(&step, &mut slots)?;
        stream.memcpy_htod(&step_scales, &mut scales)?;
        graph.launch()?;
        for (number, key) in keys.iter().enumerate() {
            let [token, head, depth] =
                [number / DEPTH / HEADS, number / DEPTH % HEADS, number % DEPTH];
            let Ok(slot) = usize::try_from(step[token]) else { continue };
            let row =
                (slot / SLOTS_IN_BLOCK * HEADS + head) * SLOTS_IN_BLOCK + slot % SLOTS_IN_BLOCK;
            expected[row * DEPTH + depth] = F8E4M3::from_f32(key.to_f32() / step_scales[head]);
        }
        assert!(stream.clone_dtoh(&cache)? == expected);
        copier.check()?; // Any other slot that is out of range would be an error here.
        println!("ok: the graph wrote its keys to the slots {step:?}, divided by {step_scales:?}");
    }
    Ok(())
}
