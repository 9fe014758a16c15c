//! The indices of one side of a sample.

use std::fmt;

use fastrand::Rng;
use gpu_memcpy::{Indices, Layout, Operand, View};

use super::random_layout;

#[derive(Clone)]
pub enum Selection {
    Checked(Vec<usize>),
    /// Each index has `bytes` bytes, and counts this many axes.
    By {
        indices: Vec<i64>,
        bytes: usize,
        is_signed: bool,
        axes: usize,
        padding: Option<i64>,
        /// With a layout the indices are for `select_along`, and otherwise for `select_by`.
        along: Option<Layout>,
    },
}

/// An index as its own type reads it.
pub fn value_of(index: i64, bytes: usize, is_signed: bool) -> i128 {
    if is_signed { index.into() } else { i128::from(index) & ((1 << (8 * bytes)) - 1) }
}

impl Selection {
    /// Signed indices of this size that count one axis, with no padding.
    pub fn by(indices: Vec<i64>, bytes: usize) -> Self {
        Self::By { indices, bytes, is_signed: true, axes: 1, padding: None, along: None }
    }

    /// The same, with an index for each element.
    pub fn along(indices: Vec<i64>, bytes: usize, layout: Layout) -> Self {
        Self::By { indices, bytes, is_signed: true, axes: 1, padding: None, along: Some(layout) }
    }

    /// Chooses the indices for one axis, and changes `whole` to the shape that they select from.
    pub fn random(rng: &mut Rng, whole: &mut Vec<usize>, axis: usize, may_repeat: bool) -> Self {
        let (shape, count) = (whole.clone(), whole[axis]);
        let inner = if rng.u8(..3) == 0 { rng.usize(1..20) } else { 1 };
        let len = match rng.u8(..4) {
            0 if may_repeat => rng.usize(1..=count),
            1 => 3 * count,
            _ => count + rng.usize(..4),
        }
        .next_multiple_of(inner);
        whole.splice(axis..=axis, [len / inner].into_iter().chain((inner > 1).then_some(inner)));
        let mut indices: Vec<_> = (0..len.max(count)).map(|index| index % len).collect();
        rng.shuffle(&mut indices);
        indices.truncate(count);
        if inner == 1 && rng.u8(..3) == 0 {
            return Self::Checked(indices);
        }
        let along = (inner == 1 && rng.bool()).then(|| {
            let layout;
            (layout, indices) = for_each_element(rng, &shape, axis, &indices, len);
            layout
        });
        let narrowest = [1, 2, 4].into_iter().find(|bytes| len < 1 << (8 * bytes - 1)).unwrap();
        let bytes: usize = rng.choice([narrowest, 4, 8]).unwrap();
        let (limit, highest) = (len as i64, i64::MAX >> (64 - 8 * bytes));
        let padding = rng
            .choice([-1, 0, limit - 1, limit, highest.min(1 << 32), highest, -highest - 1])
            .unwrap();
        let indices = indices
            .into_iter()
            .map(|index| if rng.u8(..8) == 0 { padding } else { index as i64 })
            .collect();
        Self::By {
            indices,
            bytes,
            is_signed: rng.bool(),
            axes: 1 + usize::from(inner > 1),
            padding: Some(padding),
            along,
        }
    }

    /// Selects `count` entries along an axis. `memory` holds the bytes of any unchecked indices.
    pub fn apply<'a>(
        &'a self,
        view: View<'a>,
        axis: usize,
        count: usize,
        memory: Option<Operand<'a>>,
    ) -> View<'a> {
        let (bytes, is_signed, axes, padding, along) = match self {
            Self::Checked(indices) => return view.select(axis, indices).unwrap(),
            Self::By { bytes, is_signed, axes, padding, along, .. } => {
                (*bytes, *is_signed, axes, padding, along)
            }
        };
        let new = [
            [Indices::view::<u8>, Indices::view::<i8>],
            [Indices::view::<u16>, Indices::view::<i16>],
            [Indices::view::<u32>, Indices::view::<i32>],
            [Indices::view::<u64>, Indices::view::<i64>],
        ][bytes.ilog2() as usize][usize::from(is_signed)];
        let indices = new(
            memory.unwrap(),
            along.clone().unwrap_or_else(|| Layout::packed(&[count]).unwrap()),
        )
        .unwrap();
        let indices = match padding.map(|padding| value_of(padding, bytes, is_signed)) {
            Some(value @ 0..) => indices.with_padding(value as u64),
            Some(value) => indices.with_padding(value as i64),
            None => indices,
        };
        if along.is_some() {
            view.select_along(axis, indices)
        } else {
            view.select_by(axis..axis + axes, indices)
        }
        .unwrap()
    }
}

/// Indices of any layout, in which each line along `axis` is `line` with a rotation of its own below `len`.
fn for_each_element(
    rng: &mut Rng,
    shape: &[usize],
    axis: usize,
    line: &[usize],
    len: usize,
) -> (Layout, Vec<usize>) {
    let stored: Vec<_> = (0..shape.len())
        .map(|other| if other != axis && rng.u8(..5) == 0 { 1 } else { shape[other] })
        .collect();
    let has_gaps = rng.u8(..4) == 0;
    let layout = random_layout(rng, &stored, has_gaps);
    let (mut indices, mut starts) = (vec![0; layout.span().end], vec![layout.offset() as isize]);
    for other in (0..shape.len()).filter(|other| *other != axis) {
        let stride = layout.strides()[other];
        starts = starts
            .iter()
            .flat_map(|start| (0..stored[other] as isize).map(move |step| start + step * stride))
            .collect();
    }
    for start in starts {
        let rotation = rng.usize(..len);
        for (index, step) in line.iter().zip(0..) {
            indices[(start + step * layout.strides()[axis]) as usize] = (index + rotation) % len;
        }
    }
    (layout.broadcast(shape).unwrap(), indices)
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Checked(indices) => write!(f, "select({:?}…)", &indices[..indices.len().min(4)]),
            Self::By { indices, bytes, axes, along, .. } => {
                write!(
                    f,
                    "select_by({:?}… of {bytes} bytes, {axes} axes)",
                    &indices[..indices.len().min(4)]
                )?;
                along.iter().try_for_each(|layout| write!(f, " along {layout:?}"))
            }
        }
    }
}
