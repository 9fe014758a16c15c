//! Reads a kernel's listing, and runs its blocks.

use std::ffi::c_void;

use crate::instruction::{Action, Instruction, on_registers, unknown};
use crate::operand::{Operand, Place};
use crate::shared::Shared;
use crate::wave::{State, Wave};
use crate::{Result, memory, scalar, vector};

/// Instructions whose names start with these only wait, give hints or manage caches.
const WITHOUT_EFFECT: [&str; 13] = [
    "s_wait",
    "s_nop",
    "s_delay_alu",
    "s_clause",
    "s_inst_prefetch",
    "s_set_inst_prefetch",
    "s_code_end",
    "s_barrier_signal",
    "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)",
    "buffer_gl",
    "buffer_inv",
    "buffer_wb",
    "global_inv",
];

/// The size of a launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sizes {
    /// How many blocks there are.
    pub blocks: u32,
    /// The threads of each block.
    pub threads: u32,
    /// The shared memory of each block.
    pub shared_bytes: u32,
}

/// A kernel that is ready to run.
pub struct Kernel {
    /// Each instruction's text, and what it does.
    instructions: Vec<(String, Action)>,
    lanes: usize,
    /// The registers in which a wave finds the address of the arguments, and the number of its block.
    arguments: Operand,
    block: Operand,
}

impl Kernel {
    /// Decodes what `llvm-objdump` prints for a kernel and its descriptor.
    pub fn parse(listing: &str) -> Result<Self> {
        let has = |setting: &str| listing.contains(&format!(".amdhsa_{setting}"));
        let inputs = listing
            .lines()
            .filter(|line| line.contains(".amdhsa_user_sgpr_") && line.ends_with(" 1"))
            .count();
        let has_scratch_buffer = has("user_sgpr_private_segment_buffer 1");
        if inputs != 1 + usize::from(has_scratch_buffer)
            || !has("user_sgpr_kernarg_segment_ptr 1")
            || !has("float_denorm_mode_32 3")
        {
            return Err(
                "the kernel needs more than its arguments, or flushes subnormal floats".into()
            );
        }
        let (lanes, first) = (
            if has("wavefront_size32 1") { 32 } else { 64 },
            if has_scratch_buffer { 4 } else { 0 },
        );
        // The block's number follows the inputs, except on gfx12.
        let count = listing
            .split_once(".amdhsa_user_sgpr_count ")
            .ok_or("the count of inputs is missing")?
            .1
            .trim();
        let block = Operand::parse(&if listing.contains("ttmp9") {
            "ttmp9".into()
        } else {
            format!("s{count}")
        })?;

        let lines: Vec<_> = listing.lines().filter_map(|line| line.split_once("//")).collect();
        let address_of = |(_, comment): &(&str, &str)| {
            u64::from_str_radix(comment.trim_start().split(':').next().unwrap_or_default(), 16)
        };
        let addresses = lines.iter().map(address_of).collect::<std::result::Result<Vec<_>, _>>()?;
        let decode = |(&(text, _), address): (&(&str, &str), &u64)| {
            // A branch counts words from the instruction that follows it.
            let target = |words: i16| {
                addresses.binary_search(&address.wrapping_add_signed(4 + 4 * i64::from(words))).ok()
            };
            let (text, action) = (text.trim(), decode(text.trim(), lanes, &target));
            Ok((text.into(), action.map_err(|error| format!("`{text}`: {error}"))?))
        };
        let instructions = lines.iter().zip(&addresses).map(decode).collect::<Result<_>>()?;
        Ok(Self { instructions, lanes, arguments: Operand::new(Place::Scalar(first), 2), block })
    }

    /// Runs the blocks one after another. A wave runs until it reaches a barrier, and then the next one does.
    ///
    /// # Safety
    /// The kernel must touch only memory that it may, and `arguments` must be those that it takes.
    pub unsafe fn run(&self, arguments: *const c_void, sizes: Sizes) -> Result {
        let (threads, mut shared) =
            (sizes.threads as usize, Shared::new(sizes.shared_bytes as usize));
        let mut waves: Vec<_> =
            (0..threads.div_ceil(self.lanes)).map(|number| Wave::new(number, self.lanes)).collect();
        for block in 0..sizes.blocks {
            for wave in &mut waves {
                let first_thread = wave.number * self.lanes;
                (wave.next, wave.state) = (0, State::Running);
                wave.set(self.arguments, 0, arguments.expose_provenance() as u64);
                wave.set(self.block, 0, block.into());
                wave.set(
                    Operand::exec(self.lanes),
                    0,
                    u64::MAX >> (64 - self.lanes.min(threads - first_thread)),
                );
                (0..self.lanes).for_each(|lane| {
                    wave.set(Operand::new(Place::Vector(0), 1), lane, (first_thread + lane) as u64)
                });
            }
            while waves.iter().any(|wave| wave.state != State::Ended) {
                waves
                    .iter_mut()
                    .filter(|wave| wave.state != State::Ended)
                    .try_for_each(|wave| self.run_to_barrier(wave, &mut shared))?;
                shared.pass_barrier();
            }
        }
        Ok(())
    }

    fn run_to_barrier(&self, wave: &mut Wave, shared: &mut Shared) -> Result {
        wave.state = State::Running;
        while wave.state == State::Running {
            let (text, action) =
                self.instructions.get(wave.next).ok_or("a wave ran past the kernel's end")?;
            wave.next += 1;
            action(wave, shared).map_err(|error| format!("`{text}`: {error}"))?;
        }
        Ok(())
    }
}

/// `target` gives the index of the instruction that a branch goes to.
fn decode(text: &str, lanes: usize, target: &dyn Fn(i16) -> Option<usize>) -> Result<Action> {
    if WITHOUT_EFFECT.iter().any(|start| text.starts_with(start)) {
        return Ok(on_registers(|_| ()));
    }
    if text.starts_with("v_") {
        return vector::decode(text, lanes);
    }
    let mut instruction = Instruction::parse(text)?;
    let action = match instruction.name {
        "s_endpgm" => on_registers(|wave| wave.state = State::Ended),
        "s_barrier" | "s_barrier_wait" => on_registers(|wave| wave.state = State::AtBarrier),
        name if name.contains("branch") => decode_branch(&instruction, target)?,
        name if name.starts_with("s_load_") => memory::decode_scalar_load(&mut instruction)?,
        name if name.starts_with("s_") => scalar::decode(&instruction, lanes)?,
        name if name.starts_with("global_load_") || name.starts_with("global_store_") => {
            memory::decode_global(&mut instruction)?
        }
        name if name.starts_with("ds_") => memory::decode_shared(&mut instruction)?,
        _ => return unknown(),
    };
    instruction.finish().map(|()| action)
}

fn decode_branch(
    instruction: &Instruction<'_>,
    target: &dyn Fn(i16) -> Option<usize>,
) -> Result<Action> {
    let is_taken: fn(&Wave) -> bool = match instruction.name {
        "s_branch" => |_| true,
        "s_cbranch_scc0" => |wave| !wave.scc,
        "s_cbranch_scc1" => |wave| wave.scc,
        "s_cbranch_vccz" => |wave| wave.get(Operand::vcc(wave.lanes), 0) == 0,
        "s_cbranch_vccnz" => |wave| wave.get(Operand::vcc(wave.lanes), 0) != 0,
        "s_cbranch_execz" => |wave| wave.active_lanes().next().is_none(),
        "s_cbranch_execnz" => |wave| wave.active_lanes().next().is_some(),
        _ => return unknown(),
    };
    let [Operand { place: Place::Constant(words), .. }] = instruction.operands()? else {
        return unknown();
    };
    let target = target(words as i16).ok_or("its target is no instruction")?;
    Ok(on_registers(move |wave| wave.next = if is_taken(wave) { target } else { wave.next }))
}
