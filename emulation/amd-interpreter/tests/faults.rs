//! Shows that the interpreter can fail. Each fault is one change to a kernel that is right.

use amd_interpreter::{Kernel, Sizes};

const DESCRIPTOR: &str = ".amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_float_denorm_mode_32 3\n.amdhsa_user_sgpr_count 2";

/// Reverses 128 words through shared memory, with two waves.
const REVERSE: &str = "\
s_load_dwordx2 s[4:5], s[0:1], 0x0
v_lshlrev_b32_e32 v1, 2, v0
global_load_dword v2, v1, s[4:5]
ds_write_b32 v1, v2
s_barrier
v_sub_u32_e32 v3, 0x1fc, v1
ds_read_b32 v2, v3
global_store_dword v1, v2, s[4:5]
s_endpgm";

fn run(code: &str) -> Result<Vec<u32>, String> {
    let lines =
        code.lines().enumerate().map(|(index, line)| format!("{line} // {:X}:\n", 4 * index));
    let kernel = Kernel::parse(&(lines.collect::<String>() + DESCRIPTOR))
        .map_err(|error| error.to_string())?;
    let mut words: Vec<u32> = (0..128).collect();
    let (arguments, sizes) = (
        [words.as_mut_ptr().expose_provenance()],
        Sizes { blocks: 1, threads: 128, shared_bytes: 512 },
    );
    unsafe { kernel.run(arguments.as_ptr().cast(), sizes) }.map_err(|error| error.to_string())?;
    Ok(words)
}

#[test]
fn a_right_kernel_runs() {
    assert_eq!(run(REVERSE), Ok((0..128).rev().collect()));
}

#[test]
fn each_fault_is_named() {
    for (right, wrong, message) in [
        ("s_barrier", "s_nop 0", "a barrier is missing"),
        ("v_sub_u32", "v_sad_u32", "the instruction is unknown"),
        ("0x1fc, v1", "0x1fc, v1 row_shl:1", "the modifier `row_shl` is unknown"),
        ("v2, v1, s[4:5]", "v2, v1, s[4:5] offset:2", "are misaligned"),
        ("0x1fc", "0x1fd", "in shared memory are misaligned"),
        ("0x1fc", "0x200", "beyond the 512 of shared memory"),
        ("s_endpgm", "s_nop 0", "past the kernel's end"),
    ] {
        let error = run(&REVERSE.replace(right, wrong)).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
