//! One copy or fill of views, apart from its memory, and what a plain loop makes of it.

use std::ops::Range;

use fastrand::Rng;
use gpu_memcpy::{Conversion, Layout, Operand, Scalar, Scales, Transfer, View, ViewCopy};

use super::selection::value_of;
use super::{Buffer, Rules, SCALARS, Selection, convert, random_layout, random_shape};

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

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Copy,
    Fill(Vec<u8>),
    /// With an axis there is a scale and a bias for each of its indices, and otherwise one pair or none.
    Convert {
        scalars: [Scalar; 2],
        axis: Option<usize>,
        scales: Vec<[f32; 2]>,
        rules: Rules,
    },
}

/// How far a walk has come on one side: the position of an element before any index moves it, and of its index.
#[derive(Clone, Copy)]
struct Cursor {
    element: isize,
    item: isize,
}

impl Side {
    /// The bytes of the indices for `select_by`.
    pub fn index_bytes(&self) -> Option<Vec<u8>> {
        let Some(Selection::By { indices, bytes, .. }) = &self.selection else { return None };
        Some(
            indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(*bytes)).collect(),
        )
    }

    fn start(&self) -> Cursor {
        let item = match &self.selection {
            Some(Selection::By { along: Some(layout), .. }) => layout.offset() as isize,
            _ => 0,
        };
        Cursor { element: self.layout.offset() as isize, item }
    }

    /// Goes to this index of the view's `axis`.
    #[inline]
    fn advance(
        &self,
        mut cursor: Cursor,
        axis: usize,
        selected_axis: usize,
        index: usize,
    ) -> Cursor {
        let (strides, index) = (self.layout.strides(), index as isize);
        let (elements, items) = match &self.selection {
            Some(Selection::By { along: Some(layout), .. }) => {
                (if axis == selected_axis { 0 } else { strides[axis] }, layout.strides()[axis])
            }
            Some(_) if axis == selected_axis => (0, 1),
            Some(Selection::By { axes, .. }) if axis > selected_axis => {
                (strides[axis + axes - 1], 0)
            }
            _ => (strides[axis], 0),
        };
        cursor.element += index * elements;
        cursor.item += index * items;
        cursor
    }

    /// The first byte of a cursor's element, once its index has moved it.
    #[inline]
    fn byte(&self, Cursor { element, item }: Cursor, axis: usize) -> Option<usize> {
        let (shape, strides) = (self.layout.shape(), self.layout.strides());
        let moved = match &self.selection {
            None => 0,
            Some(Selection::Checked(indices)) => indices[item as usize] as isize * strides[axis],
            Some(Selection::By { indices, axes, padding, .. }) => {
                let index = indices[item as usize];
                let mut left = usize::try_from(index).ok().filter(|_| Some(index) != *padding)?;
                let step = |counted: usize| {
                    let step = left % shape[counted];
                    left /= shape[counted];
                    step as isize * strides[counted]
                };
                let moved = (axis..axis + axes).rev().map(step).sum();
                (left == 0).then_some(moved)?
            }
        };
        Some(self.skipped + (element + moved) as usize * self.element_size)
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
        Self { effect: Effect::Convert { scalars, axis, scales, rules: Rules::default() }, ..self }
    }

    /// The same conversion, by other rules.
    pub fn with_rules(mut self, new: Rules) -> Self {
        if let Effect::Convert { rules, scales, .. } = &mut self.effect {
            let has_scales_in_memory = new.has_scales_in_memory && !scales.is_empty();
            *rules =
                Rules { has_scales_in_memory, divides: new.divides && has_scales_in_memory, ..new };
            scales.iter_mut().filter(|_| has_scales_in_memory).for_each(|scale| scale[1] = -0.0);
        }
        self
    }

    /// The bytes of the scales, if they lie in memory.
    pub fn scale_bytes(&self) -> Option<Vec<u8>> {
        let Effect::Convert { scales, rules: Rules { has_scales_in_memory: true, .. }, .. } =
            &self.effect
        else {
            return None;
        };
        Some(scales.iter().flat_map(|[scale, _]| scale.to_le_bytes()).collect())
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
                .then(|| Selection::random(rng, &mut whole, selected_axis, side == 0));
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
        let rules = Rules {
            is_cast: rng.bool(),
            has_scales_in_memory: rng.u8(..3) == 0,
            divides: rng.bool(),
        };
        let max_channels = if rules.has_scales_in_memory { usize::MAX } else { 32 };
        let axis =
            rng.choice(0..shape.len()).filter(|axis| shape[*axis] <= max_channels && rng.bool());
        let scales = (0..axis.map_or(rng.usize(..2), |axis| shape[axis]))
            .map(|_| [0.1 + 3.0 * rng.f32(), 50.0 - 100.0 * rng.f32()])
            .collect();
        let effect = match kind {
            0 | 1 => Effect::Convert { scalars, axis, scales, rules },
            2 => Effect::Fill((0..size).map(|_| rng.u8(..)).collect()),
            _ => Effect::Copy,
        };
        Self { shape, selected_axis, sides, effect }.with_rules(rules)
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
        let of_side = |side: &Side| {
            let Some(Selection::By { indices, bytes, is_signed, axes, padding, along }) =
                &side.selection
            else {
                return Vec::new();
            };
            let len: usize = side.layout.shape()[self.selected_axis..][..*axes].iter().product();
            let mut used = Vec::new();
            match along {
                Some(layout) => Self::between(1, [layout.clone(), layout.clone()])
                    .for_each_element(|_, item, _| used.push(indices[item])),
                None => used.extend(indices),
            }
            used.retain(|index| Some(*index) != *padding && !(0..len as i64).contains(index));
            used.into_iter().map(|index| (value_of(index, *bytes, *is_signed), len)).collect()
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
            Some(selection) => selection.apply(view, axis, self.shape[axis], indices),
        }
    }

    /// `memory` is used if the scales lie in memory.
    pub fn copy<'a>(&self, [src, dst]: [View<'a>; 2], memory: Option<Operand<'a>>) -> ViewCopy<'a> {
        let Effect::Convert { scalars, axis, scales, rules } = &self.effect else {
            return ViewCopy::new(src, dst).unwrap();
        };
        let plain =
            if rules.is_cast { Conversion::cast } else { Conversion::new }(scalars[0], scalars[1]);
        if rules.has_scales_in_memory {
            let scales =
                if rules.divides { Scales::dividing } else { Scales::multiplying }(memory.unwrap())
                    .unwrap();
            return ViewCopy::scaling(
                src,
                dst,
                plain,
                axis.map_or(scales, |axis| scales.along(axis)),
            )
            .unwrap();
        }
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
        self.walk(ranges, self.sides.each_ref().map(Side::start), 0, &mut visit);
    }

    fn walk(
        &self,
        ranges: &[Range<usize>],
        cursors: [Cursor; 2],
        channel: usize,
        visit: &mut impl FnMut(Option<usize>, usize, usize),
    ) {
        let Some((range, inner)) = ranges.split_first() else {
            let [from, to] =
                [0, 1].map(|side| self.sides[side].byte(cursors[side], self.selected_axis));
            return to.into_iter().for_each(|to| visit(from, to, channel));
        };
        let axis = self.shape.len() - ranges.len();
        let has_channels =
            matches!(self.effect, Effect::Convert { axis: Some(scaled), .. } if scaled == axis);
        for index in range.clone() {
            let cursors = [0, 1].map(|side| {
                self.sides[side].advance(cursors[side], axis, self.selected_axis, index)
            });
            self.walk(inner, cursors, if has_channels { index } else { channel }, visit);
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
            (Effect::Convert { scalars, scales, rules, .. }, Some(from)) => to.copy_from_slice(
                &convert(*scalars, *rules, scales.get(channel), &source[from])[..to.len()],
            ),
        }
    }
}
