//! Numbers a tile's runs and columns, as digits that the kernel turns into offsets.

use smallvec::SmallVec;

use super::runs::{Roles, Runs};
use super::size::Shape;
use crate::kernels::declare::{Digit, Digits, Divisor, Record};
use crate::shape::{Axis, DST, Position, SCALES, SRC};

#[derive(Default)]
pub struct DigitList {
    digits: SmallVec<[Digit; 4]>,
}

impl DigitList {
    fn push(&mut self, len: usize, digit: Digit) {
        if len > 1 {
            let count = Divisor::new(len);
            self.digits.push(Digit { count, shift: count.shift(), ..digit });
        }
    }

    /// A number whose lowest set bit is an alignment of every offset.
    pub fn offset_bits(&self) -> usize {
        self.digits.iter().fold(0, |bits, digit| bits | digit.offset as usize)
    }

    pub fn write(&self, words: &mut Vec<u64>, job: usize, total: usize) -> Digits {
        let at = (words.len() - job) as u16;
        self.digits.iter().for_each(|digit| words.extend_from_slice(digit.words()));
        Digits { at, len: self.digits.len() as u16, total: total as u32 }
    }
}

/// How a tile's runs and columns are numbered, and where the first tile lies.
#[derive(Default)]
pub struct Numbering {
    pub runs: [DigitList; 2],
    pub columns: DigitList,
    /// The elements of a destination run.
    pub elements: DigitList,
    pub run_counts: [usize; 2],
    pub column_count: usize,
    pub src_run_bytes: usize,
    /// The offsets of the first tile from the operation's start.
    pub origin: Position,
    pub first_column_image: usize,
}

impl Numbering {
    pub(super) fn new(runs: &Runs, roles: &Roles<'_>, Shape { across, down, .. }: Shape) -> Self {
        let mut this = Self {
            run_counts: [1; 2],
            column_count: 1,
            src_run_bytes: runs.sizes[SRC],
            origin: runs.origin,
            ..Self::default()
        };
        let image_of = |number: u8| runs.image_stride(number) as i32;
        let run_digit = |axis: &Axis, side: usize, image: i32| Digit {
            offset: axis.strides[side],
            image,
            index: axis.steps[side],
            channel: axis.steps[SCALES],
            ..Digit::default()
        };

        for &number in roles.whole_columns {
            match roles.is_shared(number) {
                true => this.push_shared_column(*runs.axis(number), image_of(number)),
                false => {
                    let axis = this.ascending(runs.axis(number));
                    this.runs[DST].push(axis.len, run_digit(&axis, DST, 0));
                    this.push_unshared_column(axis.len, axis.strides[SRC]);
                }
            }
        }
        for number in roles.whole_in_dst.iter().copied().filter(|number| !roles.is_shared(*number))
        {
            let axis = runs.axis(number);
            this.runs[SRC].push(axis.len, run_digit(axis, SRC, image_of(number)));
            this.run_counts[SRC] *= axis.len;
        }
        this.run_counts[SRC] *= down;
        if roles.is_folded() {
            let (axis, image) = (runs.axis(roles.down[0]), image_of(roles.down[0]));
            this.push_shared_column(Axis { len: across, ..*axis }, image);
            let fold = Digit {
                offset: axis.strides[SRC] * across as isize,
                image: image * across as i32,
                ..Digit::default()
            };
            this.runs[SRC].push(down, fold);
        } else {
            for &number in roles.across {
                let axis = this.ascending(runs.axis(number));
                this.runs[DST].push(axis.len, run_digit(&axis, DST, 0));
            }
            this.push_unshared_column(
                across,
                roles.across.first().map_or(0, |&first| runs.axis(first).strides[SRC].abs()),
            );
            for &number in roles.down {
                this.runs[SRC].push(
                    runs.axis(number).len,
                    run_digit(runs.axis(number), SRC, image_of(number)),
                );
            }
        }
        if runs.has_gaps {
            let last = roles
                .down
                .first()
                .map(|&first| (first, down * if roles.is_folded() { across } else { 1 }));
            for (number, len) in
                roles.whole_in_dst.iter().map(|&number| (number, runs.axis(number).len)).chain(last)
            {
                this.elements.push(
                    len,
                    Digit { offset: runs.axis(number).strides[DST], ..Digit::default() },
                );
            }
        }
        this
    }

    /// Repeats all runs along an outer axis, whose steps lie `pitch` apart in the destination's image.
    pub fn add_layers(&mut self, axis: Axis, pitch: usize) {
        for side in [SRC, DST] {
            let digit =
                Digit { offset: axis.strides[side], image: pitch as i32, ..Digit::default() };
            self.runs[side].push(axis.len, digit);
            self.run_counts[side] *= axis.len;
        }
    }

    /// An axis that is not shared can be walked from either end, so it goes in the source's direction.
    fn ascending(&mut self, axis: &Axis) -> Axis {
        if axis.strides[SRC] >= 0 {
            return *axis;
        }
        self.origin = self.origin.advanced(axis, axis.len - 1);
        axis.reversed()
    }

    fn push_column(&mut self, len: usize, digit: Digit) {
        self.columns.push(len, digit);
        self.column_count *= len;
        self.src_run_bytes += (len - 1) * digit.offset as usize;
    }

    fn push_unshared_column(&mut self, len: usize, offset: isize) {
        self.push_column(
            len,
            Digit { offset, index: self.run_counts[DST] as i32, ..Digit::default() },
        );
        self.run_counts[DST] *= len;
    }

    /// Columns ascend in the source. If a shared axis descends there, its columns descend within a destination run.
    fn push_shared_column(&mut self, mut axis: Axis, mut image: i32) {
        if axis.strides[SRC] < 0 {
            let only_in_src = Axis { strides: [axis.strides[SRC], 0], ..axis };
            (axis, self.first_column_image) = (
                self.ascending(&only_in_src),
                self.first_column_image + image as usize * (axis.len - 1),
            );
            image = -image;
        }
        self.push_column(
            axis.len,
            Digit {
                offset: axis.strides[SRC],
                image,
                channel: axis.steps[SCALES],
                ..Digit::default()
            },
        );
    }

    /// How many source runs in a row are neighbours in the destination's image.
    pub fn stretch_len(&self, size: usize) -> usize {
        let continue_stretch = |len: usize, digit: &Digit| match digit.image as usize == len * size
        {
            true => Ok(len * digit.count.value as usize),
            false => Err(len),
        };
        let (Ok(len) | Err(len)) = self.runs[SRC].digits.iter().try_fold(1, continue_stretch);
        len.min(self.run_counts[SRC])
    }

    /// Whether the columns are the source's elements one after another.
    pub fn has_packed_columns(&self, size: usize) -> bool {
        let continue_run = |bytes: usize, digit: &Digit| {
            (digit.offset as usize == bytes).then(|| bytes * digit.count.value as usize)
        };
        self.columns.digits.iter().try_fold(size, continue_run).is_some()
    }
}
