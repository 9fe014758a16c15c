//! Finds out what each side's memory is. A kernel's fault ends the context, so nothing is assumed.

mod cache;
mod mappings;

use std::ops::Range;

use gpu_memcpy_sys::MemoryKind;
use smallvec::SmallVec;

use crate::backend::Mapping;
use crate::error::{Cause, Code, Failure, Flaw};
use crate::memory::{Declaration, Declarations, Memory, Sides};
use crate::shape::{DST, Operation, PerAxis, Position, SCALES, SRC};
use cache::GRANULE_BYTES;
use mappings::Fault;
pub use mappings::Mappings;

/// Entries that follow each other, and that lie in the same kinds of memory.
#[derive(Clone, Copy)]
pub struct Group {
    pub sides: Sides,
    pub entries: usize,
}

/// What one side has turned out to be, for this many of the first entries.
struct Proof {
    mapping: Mapping,
    entries: usize,
    /// Whether all of the side's reach is mapped.
    is_whole: bool,
}

impl Mappings<'_> {
    /// The groups of all entries. If an entry is at fault, the groups end before that entry.
    pub fn groups(
        &mut self,
        operation: &Operation,
        declarations: Declarations,
    ) -> (SmallVec<[Group; 1]>, Result<(), Failure>) {
        let (mut groups, mut done, total) =
            (SmallVec::<[Group; 1]>::new(), 0, operation.entry_count());
        while done < total {
            // One side may be proven far beyond the end of the other side's group. Looking only a little further
            // than the last group went keeps that waste linear.
            let later = groups
                .last()
                .map(|last| operation.entries(done..total.min(done + 2 * last.entries + 16)));
            match self.first_group(later.as_ref().unwrap_or(operation), declarations) {
                Ok(group) => {
                    done += group.entries;
                    groups.push(group);
                }
                Err(failure) => return (groups, Err(failure)),
            }
        }
        (groups, Ok(()))
    }

    pub fn first_group(
        &mut self,
        operation: &Operation,
        declarations: Declarations,
    ) -> Result<Group, Failure> {
        let (mut sides, mut entries) = (Sides::of([Memory::Device; 2]), operation.entry_count());
        for side in [SRC, DST] {
            let is_whole = match declarations.sides[side] {
                Declaration::Known(memory) => {
                    sides.memory[side] = memory;
                    !declarations.is_merged
                }
                Declaration::Kind(kind) => {
                    let proof = self
                        .prove_side(operation, side, kind, entries, declarations.is_merged)
                        .map_err(|fault| failure(fault, Cause::Memory).on(side))?;
                    (sides, entries) = (
                        sides.with(side, proof.mapping.memory, proof.mapping.to_device),
                        proof.entries,
                    );
                    sides.has_other_context |= proof.mapping.is_of_other_context;
                    proof.is_whole
                }
            };
            sides.is_source_whole &= is_whole || side == DST;
        }
        if operation.has_lookups() {
            operation.lookups().try_for_each(|lookup| {
                self.identify_lookup(operation, lookup, declarations.lookups[lookup], &mut sides)
            })?;
        }
        Ok(Group { sides, entries })
    }

    /// Whether one side of an operation with no list is the stream's own device memory.
    pub fn is_on_device(
        &mut self,
        operation: &Operation,
        side: usize,
        declaration: Declaration,
    ) -> bool {
        let memory = match declaration {
            Declaration::Known(memory) => Some(memory),
            Declaration::Kind(kind) => self
                .prove(operation.span(side), kind, side == DST)
                .ok()
                .map(|mapping| mapping.memory),
        };
        memory == Some(Memory::Device)
    }

    fn identify_lookup(
        &mut self,
        operation: &Operation,
        lookup: usize,
        declaration: Declaration,
        sides: &mut Sides,
    ) -> Result<(), Failure> {
        sides.lookups[lookup] = match declaration {
            Declaration::Known(memory) => memory,
            Declaration::Kind(kind) => {
                let mapping = self.prove(operation.lookup_addresses(lookup), kind, false).map_err(
                    |fault| match lookup {
                        SCALES => failure(fault, Cause::Scales),
                        side => failure(fault, Cause::Indices).on(side),
                    },
                )?;
                sides.has_other_context |= mapping.is_of_other_context;
                // A lookup has only one address, so if kernels see it elsewhere, it is left to the vendor's copy.
                if mapping.to_device == 0 { mapping.memory } else { Memory::DriverOnly }
            }
        };
        Ok(())
    }

    fn prove_side(
        &mut self,
        operation: &Operation,
        side: usize,
        kind: MemoryKind,
        entries: usize,
        is_merged: bool,
    ) -> Result<Proof, Fault> {
        let (reach, writes) = (operation.reach(side), side == DST);
        let Some(list) = operation.lists[side].as_ref().filter(|list| list.is_checked()) else {
            return self.prove(reach, kind, writes).map(|mapping| Proof {
                mapping,
                entries,
                is_whole: true,
            });
        };

        // Only the selected entries need be mapped. Each entry is proven in pieces, one for each combination
        // of the axes that are long enough to step over a hole.
        let others = operation.axes.iter().filter(|axis| axis.steps[side] == 0).copied();
        let (long, short): (PerAxis<_>, PerAxis<_>) =
            others.partition(|axis| axis.strides[side].unsigned_abs() >= GRANULE_BYTES);
        let (first_piece, pieces) = (
            operation.span_along(&short, side),
            long.iter().map(|axis| axis.len).product::<usize>(),
        );
        let piece_at = |entry: usize, piece: usize| {
            // SAFETY: a checked list lies in host memory, and outlives the operation.
            let listed = unsafe { list.indices.read(operation.start.items[side] + entry) }
                .wrapping_mul(list.axes[0].1 as usize);
            let offset =
                listed.wrapping_add(Position::default().numbered(&long, piece).addresses[side]);
            first_piece.start.wrapping_add(offset)..first_piece.end.wrapping_add(offset)
        };
        let first = self.prove(piece_at(0, 0), kind, writes)?;
        // As for a view with no selection, one pageable address stands for all of its operand.
        if first.memory == Memory::Pageable && kind == MemoryKind::Host && !is_merged {
            return Ok(Proof { mapping: first, entries, is_whole: false });
        }
        // Proving everything at once is quicker, unless that means asking about many mappings that no entry uses.
        let is_worth_trying = covers(&first, &reach)
            || operation.start.items[side] == 0 && reach.len() / GRANULE_BYTES <= pieces * entries;
        if first.memory != Memory::Pageable
            && is_worth_trying
            && self.prove(reach, kind, writes).is_ok_and(|whole| is_like(&whole, &first))
        {
            return Ok(Proof { mapping: first, entries, is_whole: true });
        }
        for entry in 0..entries {
            for piece in (0..pieces).map(|piece| piece_at(entry, piece)) {
                match self.prove(piece, kind, writes) {
                    Ok(mapping) if is_like(&mapping, &first) => {}
                    _ if entry > 0 => {
                        return Ok(Proof { mapping: first, entries: entry, is_whole: false });
                    }
                    Ok(_) => return Err(Fault::mixed(first_piece.len())),
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(Proof { mapping: first, entries, is_whole: false })
    }
}

fn covers(mapping: &Mapping, addresses: &Range<usize>) -> bool {
    mapping.start <= addresses.start && addresses.end <= mapping.end
}

fn is_like(mapping: &Mapping, other: &Mapping) -> bool {
    (mapping.memory, mapping.to_device) == (other.memory, other.to_device)
}

fn failure(fault: Fault, cause: fn(Flaw) -> Cause) -> Failure {
    match fault {
        Fault::Flaw(flaw) => Failure::new(cause(flaw), Some(Code::INVALID_VALUE)),
        Fault::Query(code) => Failure::during("asking about an address")(code),
    }
}
