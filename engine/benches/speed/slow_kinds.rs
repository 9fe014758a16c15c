//! What the manual's "Requests that stay slow" allows a request: the CPU's costs, and the kinds that it lists.

use crate::support::Memory::Pageable;
use crate::support::{Effect, Request, Sample, Selection, Side};

/// The CPU's time that the manual allows for each copy of a batch, and for each index that the CPU handles.
const COPY_MICROSECONDS: f64 = 5.0;
const INDEX_MICROSECONDS: f64 = 0.03;

fn selections(request: &Request) -> impl Iterator<Item = (&Sample, &Selection)> {
    request.samples.iter().flat_map(|sample| {
        sample
            .sides
            .iter()
            .flat_map(move |side| side.selection.iter().map(move |selection| (sample, selection)))
    })
}

/// In microseconds.
pub fn allowance(request: &Request) -> f64 {
    let is_on_gpu =
        !request.index_memory.is_host() && !request.memories.iter().any(|memory| memory.is_host());
    let indices = selections(request)
        .filter(|(_, selection)| matches!(selection, Selection::Checked(_)) || !is_on_gpu);
    COPY_MICROSECONDS * (request.samples.len() - 1) as f64
        + INDEX_MICROSECONDS
            * indices.map(|(sample, _)| sample.shape[sample.selected_axis] as f64).sum::<f64>()
}

pub fn exception(request: &Request) -> Option<&'static str> {
    let ([from, to], is_batch) = (request.memories, request.samples.len() > 1);
    let is_on_cpu = |sample: &Sample| {
        let is_picked = |side: usize| {
            request.memories[side] == Pageable && sample.sides[side].selection.is_some()
        };
        let is_fill = matches!(sample.effect, Effect::Fill(_));
        to.is_host() && (is_fill || from.is_host()) || is_picked(0) || is_picked(1)
    };
    let has_indices =
        selections(request).any(|(_, selection)| matches!(selection, Selection::By { .. }));
    if request.samples.iter().any(|sample| is_on_cpu(sample) && row_bytes(sample) < 64) {
        Some("narrow rows on the CPU")
    } else if to.is_host()
        && request.samples.iter().any(|sample| sample.is_scattered() && row_bytes(sample) < 64)
    {
        Some("narrow rows that are scattered on the host")
    } else if selections(request).any(|(sample, _)| has_many_tiny_entries(sample)) {
        Some("millions of selected entries of up to 8 bytes")
    } else if is_batch
        && has_indices
        && request.index_memory != Pageable
        && request.memories.contains(&Pageable)
    {
        Some("a batch whose indices the CPU must fetch")
    } else {
        None
    }
}

fn has_many_tiny_entries(Sample { shape, selected_axis, sides, .. }: &Sample) -> bool {
    let (entries, bytes) =
        (shape[*selected_axis], shape.iter().product::<usize>() * sides[1].element_size);
    entries > 1_000_000 && bytes <= 8 * entries
}

/// The bytes that follow each other on both sides.
fn row_bytes(sample: &Sample) -> usize {
    let [src, dst] = &sample.sides;
    let is_plain = |side: &Side| side.selection.is_none();
    let continues = |axis: usize, len: usize| {
        let has_stride = |side: &Side| {
            // A selection may count several axes as one.
            let merged = side.layout.shape().len() - sample.shape.len();
            side.layout.strides()[axis + if axis > sample.selected_axis { merged } else { 0 }]
                == len as isize
        };
        sample.shape[axis] > 1
            && has_stride(src)
            && has_stride(dst)
            && (axis != sample.selected_axis || is_plain(src) && is_plain(dst))
    };
    let mut len = 1;
    while let Some(axis) = (0..sample.shape.len()).find(|axis| continues(*axis, len)) {
        len *= sample.shape[axis];
    }
    len * dst.element_size
}
