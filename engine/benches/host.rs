//! The safe calls for slices on one thread, beside ndarray and the `transpose` crate. It needs no GPU.
//!
//! An argument picks the cases whose names contain it.

use std::hint::black_box;
use std::time::{Duration, Instant};

use gpu_memcpy::{Layout, Number, Pod, Source, host};
use half::bf16;
use ndarray::{ArrayView, Dimension, IntoDimension};

/// A short case is repeated for longer, since its first runs are slow and uneven.
const MIN_RUNS: usize = 11;
const MIN_DURATION: Duration = Duration::from_millis(300);

type Contender<'a, T> = &'a dyn Fn(&mut [T]);

/// The median milliseconds of each contender, which must write `expected`. The contenders take turns, so that a busy machine slows
/// all of them alike.
fn times<T: Number + PartialEq>(expected: &[T], contenders: &[Contender<'_, T>]) -> Vec<f64> {
    let mut result = vec![T::zeroed(); expected.len()];
    for contender in contenders {
        result.fill(T::zeroed());
        contender(&mut result);
        assert!(result == expected);
    }
    let (mut times, first) = (vec![Vec::new(); contenders.len()], Instant::now());
    while times[0].len() < MIN_RUNS || first.elapsed() < MIN_DURATION {
        for (contender, times) in contenders.iter().zip(&mut times) {
            let start = Instant::now();
            contender(black_box(&mut result));
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
    times.iter().map(|times| times[times.len() / 2]).collect()
}

struct Bench {
    filter: String,
    /// How many times as fast as the better peer the engine was in each case.
    gains: Vec<f64>,
}

impl Bench {
    /// Packs a permutation of a packed array, and casts each element.
    fn run<T: Number + Pod, U: Number + Pod + PartialEq, D: Dimension>(
        &mut self,
        (shape, axes): (impl IntoDimension<Dim = D>, impl IntoDimension<Dim = D>),
        element: impl Fn(u16) -> T,
        cast: impl Fn(T) -> U,
    ) {
        let (shape, axes) = (shape.into_dimension(), axes.into_dimension());
        let [from, to] = [std::any::type_name::<T>(), std::any::type_name::<U>()]
            .map(|path| path.rsplit(':').next().unwrap());
        let name = format!("{shape:?} as axes {axes:?}, {from} to {to}");
        if !name.contains(&self.filter) {
            return;
        }
        let source: Vec<T> = (0..shape.size()).map(|_| element(fastrand::u16(..))).collect();
        let layout = Layout::packed(shape.slice()).unwrap().permute(axes.slice()).unwrap();
        let view =
            ArrayView::from_shape(shape.clone(), &source).unwrap().permuted_axes(axes.clone());
        let expected: Vec<U> = view.iter().map(|value| cast(*value)).collect();

        let by_engine = |result: &mut [U]| {
            let packed = gpu_memcpy::Target::new(result, Layout::packed(layout.shape()).unwrap());
            host::copy(Source::new(&source, layout.clone()).cast::<U>(), packed).unwrap()
        };
        let by_ndarray = |result: &mut [U]| {
            let mut packed = ndarray::ArrayViewMut::from_shape(view.raw_dim(), result).unwrap();
            packed.zip_mut_with(&view, |to, from| *to = cast(*from))
        };
        let by_transpose = |result: &mut [U]| {
            let height = shape.slice()[..axes[0]].iter().product();
            transpose::transpose(
                bytemuck::cast_slice(&source),
                result,
                shape.size() / height,
                height,
            )
        };
        let mut contenders: Vec<Contender<'_, U>> = vec![&by_engine, &by_ndarray];
        // The `transpose` crate swaps two groups of axes, and converts nothing.
        let swaps = (0..shape.ndim()).all(|axis| axes[axis] == (axes[0] + axis) % shape.ndim());
        contenders.extend(
            (swaps && axes[0] > 0 && from == to).then_some(&by_transpose as Contender<'_, U>),
        );
        let times = times(&expected, &contenders);
        let (engine, ndarray, transpose) = (times[0], times[1], times.get(2));
        let gain = transpose.map_or(ndarray, |transpose| transpose.min(ndarray)) / engine;
        let transpose = transpose.map(|time| format!("{time:.3}")).unwrap_or_default();
        println!("| {name} | {ndarray:.3} | {transpose} | {engine:.3} | {gain:.2} |");
        self.gains.push(gain);
    }

    fn transposes<T: Number + Pod + PartialEq>(&mut self, element: impl Fn(u16) -> T + Copy) {
        for shape in [[4096, 5120], [1001, 1003], [200, 300]] {
            self.run((shape, [1, 0]), element, |value| value);
        }
        self.run(([2160, 3840, 3], [2, 0, 1]), element, |value| value);
        self.run(([3, 1080, 1920], [1, 2, 0]), element, |value| value);
        self.run(([8, 64, 56, 56], [0, 2, 3, 1]), element, |value| value);
    }
}

fn main() {
    let filter = std::env::args().skip(1).find(|word| word != "--bench").unwrap_or_default();
    let mut bench = Bench { filter, gains: Vec::new() };
    println!("| Case | ndarray, ms | `transpose`, ms | Engine, ms | Gain |\n|---|--:|--:|--:|--:|");
    bench.transposes(|bits| bits as u8);
    bench.transposes(|bits| bits);
    bench.transposes(f32::from);
    bench.transposes(f64::from);
    bench.run(([1 << 24], [0]), f32::from, bf16::from_f32);
    bench.run(([1 << 24], [0]), f32::from, |value| value as i16);
    bench.run(([1 << 24], [0]), |bits| bits as u8, f32::from);
    bench.run(([1 << 22], [0]), i64::from, |value| value as f32);
    bench.run(([1 << 18], [0]), i64::from, |value| value as u32);
    bench.run(([1 << 18], [0]), i64::from, |value| value as f64);
    bench.run(([1080, 1920, 3], [2, 0, 1]), |bits| bits as u8, f32::from);
    bench.run(([2048, 2048], [1, 0]), f32::from, bf16::from_f32);
    let (gains, count) = (bench.gains.iter().copied(), bench.gains.len() as f64);
    let (mean, least) = (
        (gains.clone().map(f64::ln).sum::<f64>() / count).exp(),
        gains.fold(f64::INFINITY, f64::min),
    );
    println!(
        "\nThe engine is {mean:.2} times as fast as the better peer in the geometric mean, and at least {least:.2} times."
    );
}
