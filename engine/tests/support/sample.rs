//! One copy or fill of views, apart from its memory, and what a plain loop makes of it.

use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use gpu_memcpy::{Conversion, Indices, Layout, Operand, Scalar, Transfer, View, ViewCopy};

use super::{Buffer, convert, random_layout, random_shape};

pub const SCALARS: [Scalar; 7] =
    [Scalar::U8, Scalar::I8, Scalar::U16, Scalar::I16, Scalar::F16, Scalar::BF16, Scalar::F32];

#[derive(Clone, Debug)]
pub struct Sample {
    pub shape: Vec<usize>,
    pub selected_axis: usize,
    pub sides: [Side; 2],
    pub effect: Effect,
}

#[derive(Clone, Debug)]
pub struct Side {
    pub element_size: usize,
    pub layout: Layout,
    /// The bytes before the operand's start, which can leave it misaligned.
    pub skipped: usize,
    pub selection: Option<Selection>,
}

#[derive(Clone)]
pub enum Selection {
    Checked(Vec<usize>),
    /// For `select_by`. Each index has `bytes` bytes, and counts this many axes.
    By {
        indices: Vec<i64>,
        bytes: usize,
        is_signed: bool,
        axes: usize,
        padding: Option<i64>,
    },
}

impl Selection {
    /// Signed indices of this size that count one axis, with no padding.
    pub fn by(indices: Vec<i64>, bytes: usize) -> Self {
        Self::By { indices, bytes, is_signed: true, axes: 1, padding: None }
    }
}

/// An index as its own type reads it.
fn value_of(index: i64, bytes: usize, is_signed: bool) -> i128 {
    if is_signed { index.into() } else { i128::from(index) & ((1 << (8 * bytes)) - 1) }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Copy,
    Fill(Vec<u8>),
    /// With an axis there is a scale and a bias for each of its indices, and otherwise one pair or none.
    Convert {
        scalars: [Scalar; 2],
        axis: Option<usize>,
        scales: Vec<[f32; 2]>,
    },
}

impl fmt::Debug for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Checked(indices) => write!(f, "select({:?}…)", &indices[..indices.len().min(4)]),
            Self::By { indices, bytes, axes, .. } => write!(
                f,
                "select_by({:?}… of {bytes} bytes, {axes} axes)",
                &indices[..indices.len().min(4)]
            ),
        }
    }
}

impl Side {
    /// The bytes of the indices for `select_by`.
    pub fn index_bytes(&self) -> Option<Vec<u8>> {
        let Some(Selection::By { indices, bytes, .. }) = &self.selection else { return None };
        Some(
            indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(*bytes)).collect(),
        )
    }

    /// The distance in elements to this index of the view's `axis`, or `None` if there is no such entry.
    #[inline]
    fn offset(&self, axis: usize, selected_axis: usize, index: usize) -> Option<isize> {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        match &self.selection {
            Some(Selection::Checked(indices)) if axis == selected_axis => {
                Some(indices[index] as isize * strides[axis])
            }
            Some(Selection::By { indices, axes, padding, .. }) if axis == selected_axis => {
                let mut left = usize::try_from(indices[index])
                    .ok()
                    .filter(|_| Some(indices[index]) != *padding)?;
                let step = |counted: usize| {
                    let step = left % shape[counted];
                    left /= shape[counted];
                    step as isize * strides[counted]
                };
                let offset = (axis..axis + axes).rev().map(step).sum();
                (left == 0).then_some(offset)
            }
            Some(Selection::By { axes, .. }) if axis > selected_axis => {
                Some(index as isize * strides[axis + axes - 1])
            }
            _ => Some(index as isize * strides[axis]),
        }
    }
}

impl Sample {
    pub fn between(element_size: usize, layouts: [Layout; 2]) -> Self {
        let shape = layouts[0].shape().into();
        let sides =
            layouts.map(|layout| Side { element_size, layout, skipped: 0, selection: None });
        Self { shape, selected_axis: 0, sides, effect: Effect::Copy }
    }

    pub fn transpose(side: usize, element_size: usize) -> Self {
        let packed = Layout::packed(&[side, side]).unwrap();
        Self::between(element_size, [packed.permute(&[1, 0]).unwrap(), packed])
    }

    /// Whether the destination has gaps or a selection.
    pub fn is_scattered(&self) -> bool {
        let dst = &self.sides[1];
        dst.selection.is_some() || dst.layout.span().len() > self.shape.iter().product()
    }

    /// Packs `rows` rows of `width` bytes that are `pitch` apart. A `Transfer` can describe this.
    pub fn rows(width: usize, rows: usize, pitch: usize) -> Self {
        Self::between(
            1,
            [pitch, width].map(|pitch| {
                Layout::strided_unsigned(&[1, rows, width], &[rows * pitch, pitch, 1], 0).unwrap()
            }),
        )
    }

    /// The copy that goes the other way.
    pub fn reversed(mut self) -> Self {
        self.sides.reverse();
        self
    }

    /// The same copy, with elements of these types.
    pub fn converting(
        mut self,
        scalars: [Scalar; 2],
        axis: Option<usize>,
        scales: Vec<[f32; 2]>,
    ) -> Self {
        (0..2).for_each(|side| self.sides[side].element_size = scalars[side].size());
        Self { effect: Effect::Convert { scalars, axis, scales }, ..self }
    }

    /// Any kind of copy or fill, of about this many bytes.
    pub fn random(rng: &mut Rng, bytes: usize) -> Self {
        let (kind, scalars) = (rng.u8(..10), [(); 2].map(|()| *rng.choice(&SCALARS).unwrap()));
        let size = *rng.choice(&[1, 1, 1, 2, 2, 4, 4, 8, 16, 3, 12, 37, 256]).unwrap();
        let (sizes, elements) = if kind < 2 {
            (scalars.map(Scalar::size), bytes / 4)
        } else {
            ([size; 2], bytes / size)
        };
        let shape: Vec<_> =
            match if rng.u8(..20) == 0 { rng.usize(..=31) } else { rng.usize(1..=6) } {
                axes @ ..=6 => random_shape(rng, axes, elements),
                axes => (0..axes).map(|axis| if 4 << axis < elements { 2 } else { 1 }).collect(),
            };
        let (has_selection, selected_axis) =
            (!shape.is_empty() && rng.u8(..4) == 0, rng.usize(..shape.len().max(1)));
        let sides = [0, 1].map(|side| {
            let mut whole = shape.clone();
            let selection = (has_selection && rng.u8(..3) > 0)
                .then(|| random_selection(rng, &mut whole, selected_axis, side == 0));
            let stored: Vec<_> = whole
                .iter()
                .map(|&len| if side == 0 && rng.u8(..12) == 0 { 1 } else { len })
                .collect();
            let has_gaps = rng.u8(..3) == 0;
            let layout = random_layout(rng, &stored, has_gaps).broadcast(&whole).unwrap();
            let skipped =
                *rng.choice(&[0, 0, 0, 0, sizes[side], if kind < 2 { 0 } else { 1 }]).unwrap();
            Side { element_size: sizes[side], layout, skipped, selection }
        });
        let axis = rng.choice(0..shape.len()).filter(|axis| shape[*axis] <= 32 && rng.bool());
        let scales = (0..axis.map_or(rng.usize(..2), |axis| shape[axis]))
            .map(|_| [0.1 + 3.0 * rng.f32(), 50.0 - 100.0 * rng.f32()])
            .collect();
        let effect = match kind {
            0 | 1 => Effect::Convert { scalars, axis, scales },
            2 => Effect::Fill((0..size).map(|_| rng.u8(..)).collect()),
            _ => Effect::Copy,
        };
        Self { shape, selected_axis, sides, effect }
    }

    /// A copy that a `Transfer` can describe.
    pub fn pitched(rng: &mut Rng, bytes: usize) -> Self {
        let (size, axes) = (1 << rng.u32(..4), rng.usize(1..=3));
        let mut shape = vec![1; 3 - axes];
        shape.extend(random_shape(rng, axes, bytes / size));
        let layouts = [(); 2].map(|()| {
            let pitch =
                shape[2] + if rng.bool() { 0 } else { rng.usize(..=(3 * shape[2]).max(16)) };
            let slice_pitch = pitch * (shape[1] + rng.usize(..2));
            Layout::strided_unsigned(&shape, &[slice_pitch, pitch, 1], rng.usize(..2)).unwrap()
        });
        Self::between(size, layouts)
    }

    /// The transfer of a sample from `pitched`. Each operand starts with its side's buffer.
    pub fn transfer<'a>(&self, operands: [Operand<'a>; 2]) -> Transfer<'a> {
        let [src, dst] = [0, 1].map(|side| {
            let Side { element_size, layout, .. } = &self.sides[side];
            let [slice_pitch, pitch] = [0, 1].map(|axis| layout.strides()[axis] as usize);
            operands[side].pitch(pitch * element_size).slice_height(slice_pitch / pitch)
        });
        Transfer::of::<u8>(
            src,
            dst,
            [self.shape[2] * self.sides[0].element_size, self.shape[1], self.shape[0]],
        )
        .unwrap()
    }

    /// The same, where each buffer starts at position 0 of its layout.
    pub fn transfer_in(&self, buffers: [Buffer; 2]) -> Transfer<'static> {
        let first = |side: usize| self.sides[side].layout.offset() * self.sides[side].element_size;
        self.transfer([0, 1].map(|side| buffers[side].from(first(side)).operand()))
    }

    /// Each index that is out of range and is not the padding, with the length of its axis.
    pub fn bad_indices(&self) -> Vec<(i128, usize)> {
        let of_side = |Side { layout, selection, .. }: &Side| {
            let Some(Selection::By { indices, bytes, is_signed, axes, padding }) = selection else {
                return Vec::new();
            };
            let len: usize = layout.shape()[self.selected_axis..][..*axes].iter().product();
            let bad = indices
                .iter()
                .filter(|index| Some(**index) != *padding && !(0..len as i64).contains(index));
            bad.map(|index| (value_of(*index, *bytes, *is_signed), len)).collect()
        };
        self.sides[usize::from(matches!(self.effect, Effect::Fill(_)))..]
            .iter()
            .flat_map(of_side)
            .collect()
    }

    /// Makes the indices bad that were the padding. One that is in range could repeat another, so it stays the padding.
    pub fn forget_padding(&mut self) {
        for Side { layout, selection, .. } in &mut self.sides {
            if let Some(Selection::By { padding, axes, .. }) = selection {
                let len: usize = layout.shape()[self.selected_axis..][..*axes].iter().product();
                padding.take_if(|padding| !(0..len as i64).contains(padding));
            }
        }
    }

    /// The bytes that a side's buffer needs.
    pub fn len(&self, side: usize) -> usize {
        let Side { element_size, layout, skipped, .. } = &self.sides[side];
        skipped + layout.span().end * element_size
    }

    /// `memory` starts behind the skipped bytes. `indices` is used if the side selects by any.
    pub fn view<'a>(
        &'a self,
        side: usize,
        memory: Operand<'a>,
        indices: Option<Operand<'a>>,
    ) -> View<'a> {
        let (Side { element_size, layout, selection, .. }, axis) =
            (&self.sides[side], self.selected_axis);
        let view = View::new(memory, layout.clone(), *element_size).unwrap();
        match selection {
            None => view,
            Some(Selection::Checked(indices)) => view.select(axis, indices).unwrap(),
            Some(Selection::By { bytes, is_signed, axes, padding, .. }) => {
                let of = [
                    [Indices::of::<u32>, Indices::of::<i32>],
                    [Indices::of::<u64>, Indices::of::<i64>],
                ][bytes / 8][usize::from(*is_signed)];
                let indices = of(indices.unwrap(), self.shape[axis]).unwrap();
                let indices = match padding.map(|padding| value_of(padding, *bytes, *is_signed)) {
                    Some(value @ 0..) => indices.with_padding(value as u64),
                    Some(value) => indices.with_padding(value as i64),
                    None => indices,
                };
                view.select_by(axis..axis + axes, indices).unwrap()
            }
        }
    }

    pub fn copy<'a>(&self, [src, dst]: [View<'a>; 2]) -> ViewCopy<'a> {
        let Effect::Convert { scalars, axis, scales } = &self.effect else {
            return ViewCopy::new(src, dst).unwrap();
        };
        let plain = Conversion::new(scalars[0], scalars[1]);
        let [factors, biases] =
            [0, 1].map(|part| scales.iter().map(|pair| pair[part]).collect::<Vec<_>>());
        let conversion = match (axis, &scales[..]) {
            (Some(axis), _) => plain.scaled_along(*axis, &factors, &biases),
            (None, [[scale, bias]]) => plain.scaled(*scale, *bias),
            (None, _) => plain,
        };
        ViewCopy::converting(src, dst, conversion).unwrap()
    }

    /// Visits each element that is written. It gives its first byte in the source's buffer if it has a source,
    /// that in the destination's, and its channel.
    pub fn for_each_element(&self, visit: impl FnMut(Option<usize>, usize, usize)) {
        self.for_each_in(&self.shape.iter().map(|len| 0..*len).collect::<Vec<_>>(), visit);
    }

    /// The same for these indices of each axis.
    pub fn for_each_in(
        &self,
        ranges: &[Range<usize>],
        mut visit: impl FnMut(Option<usize>, usize, usize),
    ) {
        let [from, to] = [0, 1].map(|side| self.sides[side].layout.offset() as isize);
        self.walk(ranges, (Some(from), to, 0), &mut visit);
    }

    fn walk(
        &self,
        ranges: &[Range<usize>],
        (from, to, channel): (Option<isize>, isize, usize),
        visit: &mut impl FnMut(Option<usize>, usize, usize),
    ) {
        let byte = |side: usize, at: isize| {
            self.sides[side].skipped + at as usize * self.sides[side].element_size
        };
        let Some((range, inner)) = ranges.split_first() else {
            return visit(from.map(|from| byte(0, from)), byte(1, to), channel);
        };
        let (axis, channel_axis) = (
            self.shape.len() - ranges.len(),
            if let Effect::Convert { axis, .. } = self.effect { axis } else { None },
        );
        for index in range.clone() {
            let [src, Some(dst)] =
                [0, 1].map(|side| self.sides[side].offset(axis, self.selected_axis, index))
            else {
                continue;
            };
            let (from, channel) = (
                from.zip(src).map(|(from, src)| from + src),
                if channel_axis == Some(axis) { index } else { channel },
            );
            match inner.is_empty() {
                true => visit(from.map(|from| byte(0, from)), byte(1, to + dst), channel),
                false => self.walk(inner, (from, to + dst, channel), visit),
            }
        }
    }

    /// Does the copy from one buffer's bytes to the other's.
    pub fn apply(&self, source: &[u8], target: &mut [u8]) {
        self.for_each_element(|from, to, channel| {
            self.write_element(
                source,
                from,
                channel,
                &mut target[to..][..self.sides[1].element_size],
            )
        });
    }

    #[inline]
    pub fn write_element(&self, source: &[u8], from: Option<usize>, channel: usize, to: &mut [u8]) {
        match (&self.effect, from.map(|from| from..from + self.sides[0].element_size)) {
            (Effect::Fill(element), _) => to.copy_from_slice(element),
            (_, None) => to.fill(0),
            (Effect::Copy, Some(from)) if to.len() == 1 => to[0] = source[from.start],
            (Effect::Copy, Some(from)) => to.copy_from_slice(&source[from]),
            (Effect::Convert { scalars, scales, .. }, Some(from)) => to.copy_from_slice(
                &convert(*scalars, scales.get(channel), &source[from])[..to.len()],
            ),
        }
    }
}

/// Chooses the indices for one axis, and changes `whole` to the shape that they select from.
fn random_selection(
    rng: &mut Rng,
    whole: &mut Vec<usize>,
    axis: usize,
    may_repeat: bool,
) -> Selection {
    let count = whole[axis];
    let inner = if rng.u8(..3) == 0 { rng.usize(1..20) } else { 1 };
    whole[axis] = match rng.u8(..4) {
        0 if may_repeat => rng.usize(1..=count),
        1 => 3 * count,
        _ => count + rng.usize(..4),
    }
    .next_multiple_of(inner);
    let mut indices: Vec<_> =
        (0..whole[axis].max(count)).map(|index| index % whole[axis]).collect();
    rng.shuffle(&mut indices);
    indices.truncate(count);
    if inner == 1 && rng.bool() {
        return Selection::Checked(indices);
    }
    let (bytes, limit) = (4 << rng.u32(..2), whole[axis] as i64);
    if inner > 1 {
        whole.splice(axis..=axis, [whole[axis] / inner, inner]);
    }
    let paddings: &[i64] = if bytes == 4 {
        &[-1, 0, limit, i32::MAX.into(), i32::MIN.into()]
    } else {
        &[-1, limit - 1, limit, 1 << 32, i64::MAX, i64::MIN]
    };
    let padding = *rng.choice(paddings).unwrap();
    let indices = indices
        .into_iter()
        .map(|index| if rng.u8(..8) == 0 { padding } else { index as i64 })
        .collect();
    Selection::By {
        indices,
        bytes,
        is_signed: rng.bool(),
        axes: 1 + usize::from(inner > 1),
        padding: Some(padding),
    }
}
