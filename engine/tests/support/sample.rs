//! One copy or fill of views, apart from its memory.

use gpu_memcpy::{Conversion, Layout, Operand, Scalar, Scales, Transfer, View, ViewCopy};

use super::{Buffer, Rules, Selection};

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

impl Side {
    /// The bytes of the indices for `select_by`.
    pub fn index_bytes(&self) -> Option<Vec<u8>> {
        let Some(Selection::By { indices, bytes, .. }) = &self.selection else { return None };
        Some(
            indices.iter().flat_map(|index| index.to_le_bytes().into_iter().take(*bytes)).collect(),
        )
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
}
