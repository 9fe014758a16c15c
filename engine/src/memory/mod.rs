//! Proves what each side's memory is. A kernel's fault ends the context, so nothing is assumed.

mod mappings;

use std::ops::Range;

use gpu_memcpy_sys::MemoryKind;
use smallvec::SmallVec;

use crate::backend::Mapping;
use crate::error::{Cause, Code, Failure, Flaw};
use crate::facts::{Claim, Claims, Memory, Sides};
use crate::shape::{DST, Operation, SRC, offset_of, span_of};
pub use mappings::Mappings;
use mappings::{Fault, GRANULE_BYTES};

pub type Runs = SmallVec<[(Sides, usize); 1]>;

/// What one side turned out to be, for this many of the first entries.
struct Proof {
    mapping: Mapping,
    entries: usize,
    /// Whether all of the side's reach is mapped.
    is_whole: bool,
}

impl Mappings<'_> {
    /// Adds the runs of all other entries to the first. If an entry is at fault, the runs end before it.
    pub fn all_runs(
        &mut self,
        operation: &Operation,
        claims: Claims,
        first: (Sides, usize),
    ) -> (Runs, Result<(), Failure>) {
        let (mut runs, mut done, total) =
            (Runs::from_buf([first]), first.1, operation.entry_count());
        while done < total {
            // One side may be proven far beyond the end of the other's run. Looking only a little further
            // than the last run went keeps that waste linear.
            let end = total.min(done + 2 * runs[runs.len() - 1].1 + 16);
            match self.first_run(&operation.entries(done..end), claims) {
                Ok(run) => {
                    done += run.1;
                    runs.push(run);
                }
                Err(failure) => return (runs, Err(failure)),
            }
        }
        (runs, Ok(()))
    }

    /// What the sides of the first entry are, and how many entries in a row have the same.
    pub fn first_run(
        &mut self,
        operation: &Operation,
        claims: Claims,
    ) -> Result<(Sides, usize), Failure> {
        let (mut sides, mut entries) = (Sides::of([Memory::Device; 2]), operation.entry_count());
        for side in [SRC, DST] {
            match claims.sides[side] {
                Claim::Known(memory) => {
                    sides.memory[side] = memory;
                    sides.is_source_whole &= !claims.is_joined || side == DST;
                }
                Claim::Declared(kind) => {
                    let proof = self
                        .prove_side(operation, side, kind, entries)
                        .map_err(|fault| failure(fault, Cause::Memory, side))?;
                    (sides, entries) = (
                        sides.with(side, proof.mapping.memory, proof.mapping.to_device),
                        proof.entries,
                    );
                    sides.has_other_context |= proof.mapping.is_of_other_context;
                    sides.is_source_whole &= proof.is_whole || side == DST;
                }
            }
            let Some(list) = &operation.lists[side] else { continue };
            sides.lists[side] = match claims.lists[side] {
                Claim::Known(memory) => memory,
                Claim::Declared(kind) => {
                    let proven = self.prove(list.addresses(operation.entry_range()), kind, false);
                    let Mapping { memory, to_device, is_of_other_context, .. } =
                        proven.map_err(|fault| failure(fault, Cause::Indices, side))?;
                    sides.has_other_context |= is_of_other_context;
                    // A list has only one address, so one that kernels see elsewhere is left to the vendor's copy.
                    if to_device == 0 { memory } else { Memory::Far }
                }
            };
        }
        Ok((sides, entries))
    }

    fn prove_side(
        &mut self,
        operation: &Operation,
        side: usize,
        kind: MemoryKind,
        entries: usize,
    ) -> Result<Proof, Fault> {
        let (reach, writes) = (operation.reach(side), side == DST);
        let proof = |mapping: Mapping, entries, is_whole| Proof { mapping, entries, is_whole };
        let Some(list) = operation.lists[side].as_ref().filter(|list| list.is_checked()) else {
            return self.prove(reach, kind, writes).map(|mapping| proof(mapping, entries, true));
        };

        // Only the selected entries need be mapped. Each is proven in pieces, one for each combination
        // of the axes that are long enough to step over a hole.
        let others = operation.axes.iter().filter(|axis| !axis.is_entries).copied();
        let (long, short): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) =
            others.partition(|axis| axis.strides[side].unsigned_abs() >= GRANULE_BYTES);
        let first_piece = span_of(operation.start[side], operation.width(side), &short, side);
        let pieces: usize = long.iter().map(|axis| axis.len).product();
        let piece_at = |entry: usize, piece: usize| {
            // SAFETY: a checked list lies in host memory, and outlives the operation.
            let listed =
                unsafe { list.index(operation.first_entry + entry) } as isize * list.axes[0].1;
            let offset = listed + if pieces > 1 { offset_of(&long, piece).0[side] } else { 0 };
            first_piece.start.wrapping_add_signed(offset)
                ..first_piece.end.wrapping_add_signed(offset)
        };
        let first = self.prove(piece_at(0, 0), kind, writes)?;
        // Proving everything at once is quicker, unless that means asking about many mappings that no entry uses.
        let is_worth_trying = covers(&first, &reach)
            || operation.first_entry == 0 && reach.len() / GRANULE_BYTES <= pieces * entries;
        if first.memory != Memory::Pageable
            && is_worth_trying
            && self.prove(reach, kind, writes).is_ok_and(|whole| is_like(&whole, &first))
        {
            return Ok(proof(first, entries, true));
        }
        let mut last = first;
        for entry in 0..entries {
            for piece in (0..pieces).map(|piece| piece_at(entry, piece)) {
                if covers(&last, &piece) {
                    continue;
                }
                match self.prove(piece, kind, writes) {
                    Ok(mapping) if is_like(&mapping, &first) => last = mapping,
                    _ if entry > 0 => return Ok(proof(first, entry, false)),
                    Ok(_) => return Err(Fault::mixed(first_piece.len())),
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(proof(first, entries, false))
    }
}

#[inline]
fn covers(mapping: &Mapping, addresses: &Range<usize>) -> bool {
    mapping.start <= addresses.start && addresses.end <= mapping.end
}

fn is_like(mapping: &Mapping, other: &Mapping) -> bool {
    (mapping.memory, mapping.to_device) == (other.memory, other.to_device)
}

fn failure(fault: Fault, cause: fn(Flaw) -> Cause, side: usize) -> Failure {
    match fault {
        Fault::Flaw(flaw) => Failure::new(cause(flaw), Some(Code::INVALID_VALUE)),
        Fault::Query(code) => Failure::during("asking about an address")(code),
    }
    .on(side)
}
