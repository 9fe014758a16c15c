//! The listed shapes, and random ones.

use fastrand::Rng;
use gpu_memcpy::Layout;
use gpu_memcpy::Transfer;

use crate::support::Buffer;

#[derive(Clone, Debug)]
pub struct Shape {
    pub name: String,
    /// Bytes, rows and slices.
    pub extent: [usize; 3],
    /// The source's and the destination's pitch and slice height.
    pub strides: [[usize; 2]; 2],
    pub src_offset: usize,
    pub element_bytes: usize,
    /// Above 1, that many copies from a grid of tiles to one after another, as a batch.
    pub copies: usize,
}

/// The shapes in the lines of a CSV file. One that is named `tile` also gives a batch of 1,024.
pub fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<Shape>, String> {
    let mut shapes = Vec::new();
    for line in lines {
        let (name, numbers) = line.split_once(',').unwrap_or((line, ""));
        let [
            width,
            height,
            depth,
            src_pitch,
            src_rows,
            dst_pitch,
            dst_rows,
            src_offset,
            element_bytes,
        ] = crate::numbers(numbers, ',')?[..]
        else {
            return Err(format!("`{line}` does not have a name and nine numbers"));
        };
        let (extent, strides) =
            ([width, height, depth], [[src_pitch, src_rows], [dst_pitch, dst_rows]]);
        let shape =
            Shape { name: name.into(), extent, strides, src_offset, element_bytes, copies: 1 };
        let batch = (name == "tile").then(|| Shape {
            name: "tile × 1024".into(),
            copies: 1024,
            ..shape.clone()
        });
        shapes.extend([shape].into_iter().chain(batch));
    }
    Ok(shapes)
}

/// Log-uniform sizes and gaps, with each buffer up to 128 MiB.
pub fn random(rng: &mut Rng) -> Shape {
    loop {
        let mut up_to = |bits: f64| (rng.f64() * bits).exp2() as usize;
        let element_bytes = [1, 2, 4, 8][up_to(16.0).ilog2() as usize % 4];
        let extent = [up_to(14.0) * element_bytes, up_to(20.0), up_to(10.0).min(up_to(10.0))];
        let mut side = || {
            if up_to(3.0) < 2 {
                [extent[0], extent[1]]
            } else {
                [extent[0] + up_to(11.0) * element_bytes, extent[1] + up_to(3.0) - 1]
            }
        };
        let strides = [side(), side()];
        let src_offset = (up_to(4.0) - 1) * element_bytes;
        let shape = Shape {
            name: format!("{extent:?} {strides:?} +{src_offset} of {element_bytes}"),
            extent,
            strides,
            src_offset,
            element_bytes,
            copies: 1,
        };
        if shape.len(0).max(shape.len(1)) <= 128 << 20 {
            return shape;
        }
    }
}

impl Shape {
    pub fn bytes(&self) -> usize {
        self.extent.iter().product::<usize>() * self.copies
    }

    /// The bytes that the source (0) or the destination (1) needs.
    pub fn len(&self, side: usize) -> usize {
        let ([width, height, depth], [pitch, rows]) = (self.extent, self.strides[side]);
        self.offsets(self.copies - 1)[side] + ((depth - 1) * rows + height - 1) * pitch + width
    }

    /// The two sides of one copy, in elements.
    pub fn layouts(&self) -> [Layout; 2] {
        let ([width, height, depth], size) = (self.extent, self.element_bytes);
        [0, 1].map(|side| {
            let [pitch, rows] = self.strides[side];
            let strides = [pitch * rows / size, pitch / size, 1].map(|stride| stride as isize);
            Layout::strided(&[depth, height, width / size], &strides, self.offsets(0)[side] / size)
                .unwrap()
        })
    }

    fn offsets(&self, copy: usize) -> [usize; 2] {
        let ([width, height, _], [[src_pitch, _], [dst_pitch, _]]) = (self.extent, self.strides);
        let across = src_pitch / width;
        [
            self.src_offset + copy / across * height * src_pitch + copy % across * width,
            copy * height * dst_pitch,
        ]
    }

    pub fn transfers(&self, buffers: [Buffer; 2]) -> Vec<Transfer<'static>> {
        let transfer = |copy| {
            let [src, dst] = [0, 1].map(|side| {
                let (offset, [pitch, rows]) = (self.offsets(copy)[side], self.strides[side]);
                buffers[side]
                    .part(offset, buffers[side].len - offset)
                    .operand()
                    .pitch(pitch)
                    .slice_height(rows)
            });
            Transfer::of::<u8>(src, dst, self.extent).unwrap()
        };
        (0..self.copies).map(transfer).collect()
    }
}
