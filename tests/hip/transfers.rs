//! Seeded random transfers through every call, between all kinds of memory, with whole buffers compared.

use std::collections::BTreeMap;

use fastrand::Rng;
use gpu_memcpy_sys::hip::hipError_t;
use gpu_memcpy_sys::{Operand, Transfer};

use crate::rig::{self, Allocation, Memory, Way, version};
use crate::support::case::{Geometry, copy_bytes};
use crate::support::pattern;

const TRANSFERS: usize = 10_000;

#[derive(Debug)]
struct Side {
    allocation: Allocation,
    /// Whether the operand is unified, whatever the memory is.
    as_unified: bool,
    /// The bytes before the operand's start, which can leave it misaligned.
    skipped: usize,
    geometry: Geometry,
}

impl Side {
    fn random(
        rng: &mut Rng,
        element_size: usize,
        extent: [usize; 3],
        contents: fn(usize) -> Vec<u8>,
    ) -> Self {
        let is_offset = rng.u8(..3) > 0;
        let mut spare = |most: usize| if rng.bool() { 0 } else { rng.usize(..=most) };
        let origin = [3, 2, 1].map(|most| if is_offset { spare(most) } else { 0 });
        let [columns, rows, slices] = [0, 1, 2].map(|axis| origin[axis] + extent[axis] + spare(2));
        let (mut pitch, mut skipped, mut len) =
            (columns * element_size, 0, columns * element_size * rows * slices);
        let x = origin[0] * element_size;
        let memory = match rng.u8(..8) {
            0 => Memory::Pageable,
            1 => Memory::Pinned,
            2 => Memory::Registered,
            3 => Memory::Managed,
            4 => Memory::Device(0),
            5 => Memory::Device(1),
            // An array may leave out its last dimensions.
            _ if slices == 1 && rng.bool() => {
                Memory::Array(element_size, [columns, if rows == 1 { 0 } else { rows }, 0])
            }
            _ => Memory::Array(element_size, [columns, rows, slices]),
        };
        let is_linear = !matches!(memory, Memory::Array(..));
        if is_linear {
            if rng.u8(..4) == 0 {
                (pitch, skipped) = (pitch + rng.usize(..5), rng.usize(..5));
            }
            // The region ends with the allocation, with no padding after its last row.
            let last_row = (origin[2] + extent[2] - 1) * rows + origin[1] + extent[1] - 1;
            len = skipped + last_row * pitch + x + extent[0] * element_size;
        }
        Self {
            allocation: Allocation::holding(memory, &contents(len)),
            as_unified: is_linear && rng.u8(..4) == 0,
            skipped,
            geometry: ([x, origin[1], origin[2]], [pitch, rows]),
        }
    }

    fn operand(&self, element_size: usize) -> Operand<'static> {
        let (start, len) = (
            self.allocation.address.wrapping_byte_add(self.skipped),
            self.allocation.len - self.skipped,
        );
        let operand = match self.allocation.memory {
            Memory::Array(..) => self.allocation.operand(),
            _ if self.is_unified() => Operand::unified(start, len),
            Memory::Device(_) => Operand::device(start, len),
            _ => Operand::host_mut_ptr(start, len),
        };
        let ([x, y, z], [pitch, rows]) = self.geometry;
        operand.pitch(pitch).slice_height(rows).at([x / element_size, y, z])
    }

    fn is_unified(&self) -> bool {
        self.as_unified || self.is(Memory::Managed)
    }

    fn is(&self, memory: Memory) -> bool {
        self.allocation.memory == memory
    }

    fn is_array(&self) -> bool {
        matches!(self.allocation.memory, Memory::Array(..))
    }

    fn starts_inside_its_allocation(&self) -> bool {
        !self.is_array()
            && !self.is(Memory::Pageable)
            && (self.skipped > 0 || self.geometry.0 != [0; 3])
    }
}

/// Whether the copy meets one of AMD's own faults, which `faults.rs` shows and the manual lists.
fn meets_known_fault(way: Way, sides: [&Side; 2], [width, height, depth]: [usize; 3]) -> bool {
    let any = |has: &dyn Fn(&Side) -> bool| sides.into_iter().any(has);
    let (has_array, has_unified) = (any(&Side::is_array), any(&Side::is_unified));
    let has_unified_pageable = any(&|side| side.is(Memory::Pageable) && side.is_unified());
    let is_misplaced = |side: &Side| {
        let is_on_host = !matches!(side.allocation.memory, Memory::Device(_));
        side.starts_inside_its_allocation() && (has_array || is_on_host && has_unified)
    };
    let has_too_few_whole_slices = |side: &Side| {
        let (len, [pitch, rows]) = (side.allocation.len, side.geometry.1);
        let slice = if depth > 1 {
            pitch * rows
        } else if height > 1 {
            pitch * height
        } else {
            width
        };
        !side.is(Memory::Pageable) && len / slice * slice < width * height * depth
    };
    version() < (6, 1) && any(&is_misplaced)
        || match way {
            Way::Node | Way::DriverNode | Way::Captured => {
                let all = |memory| sides.iter().all(|side| side.is(memory));
                all(Memory::Pageable)
                    || has_array && has_unified_pageable
                    || version() >= (7, 2) && all(Memory::Device(1))
            }
            Way::Peer | Way::PeerAsync => has_unified_pageable,
            Way::Batch => !has_array && any(&has_too_few_whole_slices),
            _ => false,
        }
}

#[test]
#[ignore = "needs AMD's HIP library: run `cargo xtask matrix`"]
fn on_hip_random_transfers_move_the_right_bytes() {
    let _turn = rig::take_turn();
    let (mut rng, stream) = (Rng::with_seed(1), rig::new_stream());
    let (mut right, mut avoided, mut wrong) =
        (BTreeMap::<Way, usize>::new(), 0, BTreeMap::<String, Vec<String>>::new());
    for _ in 0..TRANSFERS {
        let element_size = 1 << rng.usize(..5);
        let extent =
            [rng.usize(1..12), rng.usize(1..5), if rng.bool() { 1 } else { rng.usize(1..4) }];
        let src = Side::random(&mut rng, element_size, extent, pattern);
        let dst = Side::random(&mut rng, element_size, extent, |len| vec![0xFF; len]);
        let transfer = Transfer::new(
            src.operand(element_size),
            dst.operand(element_size),
            extent,
            element_size,
        )
        .unwrap();
        let (source, blank) = (pattern(src.allocation.len), vec![0xFF; dst.allocation.len]);
        let mut expected = blank.clone();
        copy_bytes(
            &source[src.skipped..],
            src.geometry,
            &mut expected[dst.skipped..],
            dst.geometry,
            transfer.extent_in_bytes(),
        );

        for way in Way::ALL {
            if meets_known_fault(way, [&src, &dst], transfer.extent_in_bytes()) {
                avoided += 1;
                continue;
            }
            let gpus = [&src, &dst].map(|side| i32::from(side.is(Memory::Device(1))));
            let Some(status) = way.send(transfer, gpus, stream) else { continue };
            if status == hipError_t::hipSuccess
                && dst.allocation.read() == expected
                && src.allocation.read() == source
            {
                *right.entry(way).or_default() += 1;
            } else {
                let name = |side: &Side| {
                    format!(
                        "{}{}",
                        format!("{:?}", side.allocation.memory).split('(').next().unwrap(),
                        if side.as_unified { " as unified" } else { "" }
                    )
                };
                let class = format!("{way:?}, {} to {}: {status}", name(&src), name(&dst));
                wrong
                    .entry(class)
                    .or_default()
                    .push(format!("{extent:?} of {element_size}, {src:?}, {dst:?}"));
            }
            dst.allocation.write(&blank);
        }
    }
    println!(
        "{} copies were right, and {avoided} were left out for AMD's known faults",
        right.values().sum::<usize>()
    );
    wrong
        .iter()
        .for_each(|(class, cases)| println!("{} x {class}, such as {}", cases.len(), cases[0]));
    assert!(wrong.is_empty());
    let lacking = [
        (Way::DriverNode, (6, 3)),
        (Way::Peer, (7, 1)),
        (Way::PeerAsync, (7, 1)),
        (Way::Batch, (7, 1)),
    ];
    for way in Way::ALL
        .into_iter()
        .filter(|way| !lacking.iter().any(|(late, since)| late == way && version() < *since))
    {
        assert!(right.get(&way) > Some(&(TRANSFERS / 10)), "{way:?} was hardly used: {right:?}");
    }
}
