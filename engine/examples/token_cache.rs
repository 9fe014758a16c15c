//! Writes tokens into an attention cache from a graph, which reads their slots anew at each replay. Needs an
//! NVIDIA GPU.

use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Copier, Source, Target};

const BLOCKS: usize = 256;
const HEADS: usize = 8;
const SLOTS_IN_BLOCK: usize = 16;
const DEPTH: usize = 128;
const TOKENS: usize = 7;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let copier = Copier::for_gpu(0)?;
    // SAFETY: all work is on one stream, and the buffers outlive the graph. cudarc needs this for any capture.
    unsafe { copier.context().disable_event_tracking() };
    let stream = copier.context().new_stream()?;

    let keys: Vec<u16> = (1..=TOKENS * HEADS * DEPTH).map(|number| number as u16).collect();
    let (tokens, mut slots) = (stream.clone_htod(&keys)?, stream.alloc_zeros::<i64>(TOKENS)?);
    let mut expected = vec![0_u16; BLOCKS * HEADS * SLOTS_IN_BLOCK * DEPTH];
    let mut cache = stream.clone_htod(&expected)?;

    // The cache is stored as [block, head, slot, depth]. A slot's number counts blocks and slots together.
    let by_slot =
        Layout::packed(&[BLOCKS, HEADS, SLOTS_IN_BLOCK, DEPTH])?.permute(&[0, 2, 1, 3])?;
    let source = Source::new(&tokens, Layout::packed(&[TOKENS, HEADS, DEPTH])?);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    copier.copy(
        &stream,
        source,
        Target::new(&mut cache, by_slot).select_by(0..2, &slots).with_padding(-1),
    )?;
    let graph = stream
        .end_capture(CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?
        .ok_or("the graph is empty")?;

    // A slot of -1 is padding, and its token is skipped.
    for step in [[0, 17, -1, 4095, 300, -1, 31], [1, 18, 2000, -1, 301, -1, 32]] {
        stream.memcpy_htod(&step, &mut slots)?;
        graph.launch()?;
        for (row, key) in keys.chunks(DEPTH).enumerate() {
            let Ok(slot) = usize::try_from(step[row / HEADS]) else { continue };
            let place = (slot / SLOTS_IN_BLOCK * HEADS + row % HEADS) * SLOTS_IN_BLOCK
                + slot % SLOTS_IN_BLOCK;
            expected[place * DEPTH..][..DEPTH].copy_from_slice(key);
        }
        assert!(stream.clone_dtoh(&cache)? == expected);
        copier.check()?; // Any other slot that is out of range would be an error here.
        println!("ok: the graph wrote its tokens to the slots {step:?}");
    }
    Ok(())
}
