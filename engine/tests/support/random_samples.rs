//! Draws random samples.

use fastrand::Rng;
use gpu_memcpy::{Layout, Scalar};

use super::{Effect, Rules, SCALARS, Sample, Selection, Side, random_layout, random_shape};

impl Sample {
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
}
