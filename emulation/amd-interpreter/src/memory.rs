//! Loads and stores. Global memory is the process's own.

use std::{ptr, slice};

use crate::Result;
use crate::instruction::{Action, Instruction, unknown};
use crate::operand::{Operand, Place};
use crate::wave::Wave;

/// The bytes that an instruction moves, which its name says.
fn size_of_access(name: &str) -> Result<usize> {
    let size = |part: &str| match part {
        "u8" | "b8" | "byte" | "ubyte" => Some(1),
        "u16" | "b16" | "short" | "ushort" => Some(2),
        "dword" => Some(4),
        _ => {
            let number = |prefix| part.strip_prefix(prefix)?.parse::<usize>().ok();
            number("dwordx").map(|words| 4 * words).or(number("b").map(|bits| bits / 8))
        }
    };
    name.split('_').find_map(size).map_or_else(unknown, Ok)
}

/// Moves bytes between memory and one lane of some registers.
fn transfer(wave: &mut Wave, data: Operand, lane: usize, memory: &mut [u8], is_store: bool) {
    for (index, bytes) in memory.chunks_mut(4).enumerate() {
        if is_store {
            bytes.copy_from_slice(&wave.get(data.word(index), lane).to_le_bytes()[..bytes.len()]);
        } else {
            wave.set(
                data.word(index),
                lane,
                bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)),
            );
        }
    }
}

fn transfer_global(
    wave: &mut Wave,
    data: Operand,
    lane: usize,
    address: u64,
    size: usize,
    is_store: bool,
) -> Result {
    // The hardware takes several words at any multiple of 4.
    if address as usize % size.min(4) != 0 {
        return Err(format!("{size} bytes at {address:#x} are misaligned").into());
    }
    let (memory, mut buffer) = (ptr::with_exposed_provenance_mut::<u8>(address as usize), [0; 64]);
    // SAFETY: the caller of `Kernel::run` vouches for all that the kernel touches.
    let bytes = unsafe {
        if is_store {
            slice::from_raw_parts_mut(memory, size)
        } else {
            memory.copy_to(buffer[..size].as_mut_ptr(), size);
            &mut buffer[..size]
        }
    };
    transfer(wave, data, lane, bytes, is_store);
    Ok(())
}

pub fn decode_scalar_load(instruction: &mut Instruction<'_>) -> Result<Action> {
    let (size, offset) = (size_of_access(instruction.name)?, instruction.take_number("offset")?);
    let [data, base, step] = instruction.operands()?;
    Ok(Box::new(move |wave, _| {
        let address = wave.get(base, 0).wrapping_add(wave.get(step, 0)).wrapping_add(offset);
        transfer_global(wave, data, 0, address, size, false)
    }))
}

pub fn decode_global(instruction: &mut Instruction<'_>) -> Result<Action> {
    let (name, offset, [first, second, base]) =
        (instruction.name, instruction.take_number("offset")?, instruction.operands()?);
    let (size, is_store) = (size_of_access(name)?, name.starts_with("global_store_"));
    let (data, address) = if is_store { (second, first) } else { (first, second) };
    let data = if name.contains("_d16") { data.half(name.contains("_hi")) } else { data };
    Ok(Box::new(move |wave, _| {
        wave.active_lanes().try_for_each(|lane| {
            let address =
                wave.get(base, 0).wrapping_add(wave.get(address, lane)).wrapping_add(offset);
            transfer_global(wave, data, lane, address, size, is_store)
        })
    }))
}

pub fn decode_shared(instruction: &mut Instruction<'_>) -> Result<Action> {
    let (name, half) = instruction.name.split_once("_d16").unzip();
    let (verb, _) = name.unwrap_or(instruction.name).rsplit_once('_').unwrap_or_default();
    let (size, is_store) =
        (size_of_access(instruction.name)?, verb.contains("write") || verb.contains("store"));
    let mut scaled = |modifier, unit: usize| {
        instruction.take_number(modifier).map(|count| count as u32 * unit as u32)
    };
    let offsets = [scaled("offset", 1)? + scaled("offset0", size)?, scaled("offset1", size)?];
    let (address, parts) = match (verb, &instruction.operands[..]) {
        ("ds_read" | "ds_load", &[data, address]) | ("ds_write" | "ds_store", &[address, data]) => {
            (address, vec![half.map_or(data, |half| data.half(half == "_hi"))])
        }
        ("ds_read2" | "ds_load_2addr", &[data, address]) => {
            (address, vec![data, data.word(size / 4)])
        }
        ("ds_write2" | "ds_store_2addr", &[address, first, second]) => {
            (address, vec![first, second])
        }
        _ => return unknown(),
    };
    if !matches!(address.place, Place::Vector(_)) {
        return unknown();
    }
    Ok(Box::new(move |wave, shared| {
        for lane in wave.active_lanes() {
            // A load may overwrite the register of its address.
            let address = wave.get(address, lane) as u32;
            for (data, offset) in parts.iter().zip(offsets) {
                let memory = shared.access(
                    wave.number,
                    address.wrapping_add(offset) as usize,
                    size,
                    is_store,
                )?;
                transfer(wave, *data, lane, memory, is_store);
            }
        }
        Ok(())
    }))
}
