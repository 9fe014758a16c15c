//! Random copies of views, and what a plain loop makes of them.

#![allow(dead_code, reason = "each user takes its own part")]

use fastrand::Rng;
use gpu_memcpy::{Layout, View, ViewCopy};
use gpu_memcpy_sys::Operand;

#[derive(Clone, Debug)]
pub struct Side {
    pub layout: Layout,
    /// The bytes before the operand's start, which can leave it misaligned.
    pub skipped: usize,
    pub indices: Option<Vec<usize>>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub element_size: usize,
    pub shape: Vec<usize>,
    pub selected_axis: usize,
    pub sides: [Side; 2],
}

/// Lengths whose product is near `elements`. Many are as short as channels, or multiples of 16.
pub fn random_shape(rng: &mut Rng, axes: usize, elements: usize) -> Vec<usize> {
    let (mut left, is_round) = (elements, rng.u8(..3) == 0);
    let lens = (0..axes).rev().map(|later| {
        let len = match rng.u8(..4) {
            _ if later == 0 => left,
            0 => rng.usize(1..=4),
            _ => (left as f64).powf((0.4 + 1.2 * rng.f64()) / (later + 1) as f64) as usize,
        };
        let len = if is_round && len > 12 { len.next_multiple_of(16) } else { len.max(1) };
        left /= len;
        len
    });
    let mut shape: Vec<_> = lens.collect();
    rng.shuffle(&mut shape);
    shape
}

/// A layout with its axes in any order, some of them flipped. With `has_gaps`, some are padded.
pub fn random_layout(rng: &mut Rng, shape: &[usize], has_gaps: bool) -> Layout {
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    if rng.u8(..4) > 0 {
        rng.shuffle(&mut order);
    }
    let (mut strides, mut offset, mut stride) = (vec![0; shape.len()], 0, 1);
    let mut gaps_left = if has_gaps { 2 } else { 0 };
    for axis in order {
        if gaps_left > 0 && rng.u8(..3) == 0 {
            (stride, gaps_left) =
                (stride + if rng.bool() { stride } else { rng.usize(1..4) }, gaps_left - 1);
        }
        strides[axis] = stride as isize;
        if rng.u8(..5) == 0 {
            (strides[axis], offset) = (-strides[axis], offset + stride * (shape[axis] - 1));
        }
        stride *= shape[axis];
    }
    Layout::strided(shape, &strides, offset).unwrap()
}

impl Sample {
    /// Any kind of copy, of about this many bytes.
    pub fn random(rng: &mut Rng, bytes: usize) -> Self {
        let element_size = *rng.choice(&[1, 1, 1, 2, 2, 4, 4, 8, 16, 3, 12, 37]).unwrap();
        let axes = if rng.u8(..20) == 0 { rng.usize(..=32) } else { rng.usize(1..=6) };
        let shape = match axes {
            ..=6 => random_shape(rng, axes, bytes / element_size),
            _ => {
                (0..axes).map(|axis| if 4 << axis < bytes / element_size { 2 } else { 1 }).collect()
            }
        };
        let (has_selection, selected_axis) =
            (axes > 0 && rng.u8(..5) == 0, rng.usize(..axes.max(1)));
        // Each selected entry takes a block of threads, which is slow to emulate.
        let has_selection = has_selection && shape[selected_axis] <= 1000;
        let sides = [true, false].map(|is_source| {
            let mut whole = shape.clone();
            let indices = (has_selection && rng.u8(..3) > 0).then(|| {
                whole[selected_axis] += rng.usize(..4);
                let mut indices: Vec<_> = (0..whole[selected_axis]).collect();
                rng.shuffle(&mut indices);
                indices.truncate(shape[selected_axis]);
                if is_source {
                    indices[0] = indices[indices.len() / 2];
                }
                indices
            });
            let stored: Vec<_> = whole
                .iter()
                .map(|&len| if is_source && rng.u8(..12) == 0 { 1 } else { len })
                .collect();
            let has_gaps = rng.u8(..3) == 0;
            let layout = random_layout(rng, &stored, has_gaps).broadcast(&whole).unwrap();
            Side { layout, skipped: *rng.choice(&[0, 0, 0, 0, element_size, 1]).unwrap(), indices }
        });
        Self { element_size, shape, selected_axis, sides }
    }

    pub fn between(element_size: usize, layouts: [Layout; 2]) -> Self {
        let shape = layouts[0].shape().into();
        let sides = layouts.map(|layout| Side { layout, skipped: 0, indices: None });
        Self { element_size, shape, selected_axis: 0, sides }
    }

    /// The bytes that a side's buffer needs.
    pub fn len(&self, side: usize) -> usize {
        self.sides[side].skipped + self.sides[side].layout.span().end * self.element_size
    }

    /// `operand` makes the operand that starts so many bytes into the side's buffer.
    pub fn view<'a>(&'a self, side: usize, operand: impl FnOnce(usize) -> Operand<'a>) -> View<'a> {
        let Side { layout, skipped, indices } = &self.sides[side];
        let view = View::new(operand(*skipped), layout.clone(), self.element_size).unwrap();
        indices.iter().fold(view, |view, indices| view.select(self.selected_axis, indices).unwrap())
    }

    /// The copy between two buffers in host memory.
    pub fn on_host(&self, buffers: [*mut u8; 2]) -> ViewCopy<'_> {
        let [src, dst] = [0, 1].map(|side| {
            self.view(side, |skipped| {
                Operand::host_mut_ptr(buffers[side].wrapping_add(skipped), self.len(side) - skipped)
            })
        });
        ViewCopy::new(src, dst).unwrap()
    }

    /// Visits the first byte of each element, in the source's buffer and in the destination's.
    pub fn for_each_element(&self, mut visit: impl FnMut([usize; 2])) {
        fn walk(sample: &Sample, axis: usize, at: [isize; 2], visit: &mut impl FnMut([usize; 2])) {
            let Some(&len) = sample.shape.get(axis) else {
                return visit([0, 1].map(|side| {
                    sample.sides[side].skipped + at[side] as usize * sample.element_size
                }));
            };
            for index in 0..len {
                let next = [0, 1].map(|side| {
                    let Side { layout, indices, .. } = &sample.sides[side];
                    let index = indices
                        .as_ref()
                        .filter(|_| axis == sample.selected_axis)
                        .map_or(index, |indices| indices[index]);
                    at[side] + index as isize * layout.strides()[axis]
                });
                walk(sample, axis + 1, next, visit);
            }
        }
        walk(self, 0, [0, 1].map(|side| self.sides[side].layout.offset() as isize), &mut visit);
    }

    /// `target` after the copy from `source`.
    pub fn expected(&self, source: &[u8], mut target: Vec<u8>) -> Vec<u8> {
        let size = self.element_size;
        self.for_each_element(|[from, to]| {
            target[to..][..size].copy_from_slice(&source[from..][..size])
        });
        target
    }
}
