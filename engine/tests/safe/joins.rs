//! Joins of many sources, which may become one gather.

use fastrand::Rng;
use gpu_memcpy::Layout;
use gpu_memcpy::cudarc_0_19::{Source, Target};

use crate::{Machine, packed};

tests!(random_joins_are_right);

/// The position of each element of a layout of three axes, with its indices.
fn elements(layout: &Layout) -> impl Iterator<Item = ([usize; 3], usize)> {
    let shape = layout.shape();
    (0..shape.iter().product()).map(move |number: usize| {
        let indices =
            [number / shape[2] / shape[1], number / shape[2] % shape[1], number % shape[2]];
        let steps = indices.iter().zip(layout.strides());
        let position = steps.fold(layout.offset() as isize, |position, (index, stride)| {
            position + *index as isize * stride
        });
        (indices, position as usize)
    })
}

/// Most sources of a join are alike, and now and then one differs in a single way.
fn random_joins_are_right(machine: &Machine) {
    let (copier, mut rng) = (machine.copier(), Rng::with_seed(1));
    let stream = copier.context().default_stream();
    for _ in 0..60 {
        let (count, axis, unit) =
            (rng.usize(15..20), usize::from(rng.u8(..4) == 0), rng.usize(1..3));
        let (most_units, odd_one) = (*rng.choice(&[1, 3]).unwrap(), rng.usize(..2 * count));
        let mut shape = [*rng.choice(&[1, 1, 3]).unwrap(), 4, *rng.choice(&[5, 128, 128]).unwrap()];
        let (order, scaled_axis) = (rng.u8(..8), rng.usize(..3));
        let sources: Vec<_> = (0..count)
            .map(|index| {
                let difference = if index == odd_one { rng.u8(1..5) } else { 0 };
                let units = if difference == 1 { 0 } else { rng.usize(1..=most_units) };
                shape[axis] = unit * units;
                let [a, b, c] = shape;
                let layout = match order + u8::from(difference == 2) {
                    0 => packed(&[a, c, b]).permute(&[0, 2, 1]).unwrap(),
                    1 => packed(&shape).flip(axis).unwrap().flip(2).unwrap(),
                    _ => Layout::packed_at(&shape, rng.usize(..3)).unwrap(),
                };
                let values: Vec<_> =
                    (0..layout.span().end.max(1)).map(|_| rng.u16(..1000)).collect();
                let on_device = (difference != 3).then(|| stream.clone_htod(&values).unwrap());
                (layout, values, on_device, if difference == 4 { 2 } else { 1 })
            })
            .collect();
        shape[axis] = sources.iter().map(|source| source.0.shape()[axis]).sum();
        let is_scaled = scaled_axis < 2;
        let target =
            if rng.u8(..4) == 0 { packed(&shape).flip(2).unwrap() } else { packed(&shape) };

        let mut expected = vec![0; target.span().end];
        let (mut joined, places) = (0, Vec::from_iter(elements(&target).map(|element| element.1)));
        for (layout, values, _, bias) in &sources {
            for (mut indices, position) in elements(layout) {
                let scale = indices.get(scaled_axis).map_or(1, |index| 1 + *index as u16);
                indices[axis] += joined;
                expected[places[(indices[0] * shape[1] + indices[1]) * shape[2] + indices[2]]] =
                    if is_scaled { values[position] * scale + bias } else { values[position] };
            }
            joined += layout.shape()[axis];
        }
        let described = || {
            sources.iter().map(|(layout, values, on_device, bias)| {
                let source = match on_device {
                    Some(buffer) => Source::new(buffer, layout.clone()),
                    None => Source::new(values, layout.clone()),
                };
                if !is_scaled {
                    return source;
                }
                let scales = Vec::from_iter((1..=layout.shape()[scaled_axis]).map(|it| it as f32));
                source.scaled_along(scaled_axis, &scales, &vec![f32::from(*bias); scales.len()])
            })
        };
        let (mut on_device, mut on_host) =
            (stream.alloc_zeros::<u16>(expected.len()).unwrap(), vec![0; expected.len()]);
        for dst in [Target::new(&mut on_device, target.clone()), Target::new(&mut on_host, target)]
        {
            copier.concat_into(&stream, axis, described(), dst).unwrap();
        }
        assert!(stream.clone_dtoh(&on_device).unwrap() == expected, "{shape:?} on axis {axis}");
        assert!(on_host == expected, "{shape:?} on axis {axis}, to the host");
    }
}
