//! The copies of views that the suites measure.

mod cliffs;
mod conversions;
mod gathers;
mod joins;
mod views;

use fastrand::Rng;
use gpu_memcpy::Layout;

use crate::support::{Effect, Memory, Sample, Selection, Side};
pub use cliffs::cliffs;
pub use conversions::{conversions, random_cast, random_conversion};
pub use gathers::{gathers, random_gather};
pub use joins::{joins, random_join};
pub use views::{narrow_view, parse_view, random_view, small_view};

/// One call. The samples' skipped bytes place them in the two buffers.
pub struct Case {
    pub name: String,
    pub samples: Vec<Sample>,
    /// Several samples are joined along this axis.
    pub joined_axis: usize,
    pub index_memory: Memory,
    /// The least share of a flat copy's speed that is wanted, if any is.
    pub target: Option<f64>,
}

impl Case {
    pub fn of(name: &str, sample: Sample) -> Self {
        Self {
            name: name.into(),
            samples: vec![sample],
            joined_axis: 0,
            index_memory: Memory::Device,
            target: None,
        }
    }

    fn with_target(self, target: f64) -> Self {
        Self { target: Some(target), ..self }
    }

    pub fn len(&self, side: usize) -> usize {
        self.samples.iter().map(|sample| sample.len(side)).max().unwrap_or(0)
    }

    /// The size of a flat copy that moves as many bytes in all. Indices count only if each element has its own.
    pub fn flat_bytes(&self) -> usize {
        let bytes = |sample: &Sample| {
            let of_element = |side: &Side| match side.selection {
                Some(Selection::By { bytes, along: Some(_), .. }) => side.element_size + bytes,
                _ => side.element_size,
            };
            sample.shape.iter().product::<usize>()
                * sample.sides.iter().map(of_element).sum::<usize>()
                / 2
        };
        self.samples.iter().map(bytes).sum()
    }
}

fn packed(shape: &[usize]) -> Layout {
    Layout::packed(shape).unwrap()
}

fn permuted(shape: &[usize], axes: &[usize]) -> Layout {
    packed(shape).permute(axes).unwrap()
}

/// The copy of `src` to a packed destination. A source of one element makes it a fill.
fn to_packed(element_size: usize, src: Layout) -> Sample {
    let effect =
        if src.span() == (0..1) { Effect::Fill(vec![0x5A; element_size]) } else { Effect::Copy };
    Sample { effect, ..Sample::between(element_size, [src.clone(), packed(src.shape())]) }
}

/// A number whose logarithm is uniform.
fn log_uniform(rng: &mut Rng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(rng.f64())).round() as usize
}
