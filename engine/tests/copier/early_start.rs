//! A kernel of the engine may start while the stream's previous kernel is still running, but must not touch memory.

use gpu_memcpy::Scalar;

use crate::support::Memory::Device;
use crate::support::{Buffer, Request, Rig, Sample, Selection};

tests!([nvidia]: a_copy_waits_for_a_slow_kernel_before_it);

/// Lets the next kernel start at once, idles for 2 ms, and then copies bytes with one block of 256 threads.
const SLOW_COPY: &str = "
.version 7.8
.target TARGET
.address_size 64
.visible .entry slow_copy(.param .u64 from, .param .u64 to, .param .u64 len) {
    .reg .u64 now, end, at, a, b, n;
    .reg .u32 value;
    .reg .pred more;
    SIGNAL
    mov.u64 end, %globaltimer;
    add.u64 end, end, 2000000;
idle:
    mov.u64 now, %globaltimer;
    setp.lt.u64 more, now, end;
    @more bra idle;
    mov.u32 value, %tid.x;
    cvt.u64.u32 at, value;
    ld.param.u64 n, [len];
copy:
    setp.lt.u64 more, at, n;
    @!more ret;
    ld.param.u64 a, [from];
    ld.param.u64 b, [to];
    add.u64 a, a, at;
    add.u64 b, b, at;
    ld.global.u8 value, [a];
    st.global.u8 [b], value;
    add.u64 at, at, 256;
    bra copy;
}\0";

fn a_copy_waits_for_a_slow_kernel_before_it(rig: &Rig) {
    const COMPUTE_CAPABILITY_MAJOR: usize = 75;
    let ptx = match ask!(rig, cuDeviceGetAttribute(COMPUTE_CAPABILITY_MAJOR, rig.gpu)) {
        9.. => SLOW_COPY
            .replace("TARGET", "sm_90")
            .replace("SIGNAL", "griddepcontrol.launch_dependents;"),
        _ => SLOW_COPY.replace("TARGET", "sm_50").replace("SIGNAL", ""),
    };
    let kernel = ask!(
        rig,
        cuModuleGetFunction(ask!(rig, cuModuleLoadData(ptx.as_ptr())), c"slow_copy".as_ptr())
    );
    let slow_copy = |from: Buffer, to: Buffer| {
        let parameters = [&raw const from.address, &raw const to.address, &raw const from.len];
        call!(
            rig,
            cuLaunchKernel(kernel, 1, 1, 1, 256, 1, 1, 0, rig.stream, parameters.as_ptr(), 0)
        );
    };

    let mut gather = Sample::transpose(100, 4);
    gather.sides[0].selection = Some(Selection::by((0..100).rev().collect(), 4));
    let cast =
        |side| Sample::transpose(side, 1).converting([Scalar::F32, Scalar::F16], None, vec![]);
    let (copier, unrelated) = (rig.copier(), Request::of(Sample::rows(16, 1, 16), [Device; 2]));
    for samples in [
        vec![Sample::rows(16, 100, 32)],
        vec![Sample::transpose(363, 2)],
        vec![Sample::transpose(1100, 4)],
        vec![gather.clone()],
        vec![cast(30)],
        vec![cast(1100)],
        vec![gather, cast(30), cast(200), Sample::transpose(300, 2)],
    ] {
        let request = Request { samples, ..unrelated.clone() };
        // The slow kernel writes the source or the indices, or reads the destination. Another copy may come between.
        for (used, has_copy_between) in (0..3).flat_map(|used| [(used, false), (used, true)]) {
            let (placed, between) = (request.place(rig), unrelated.place(rig));
            let buffer = [placed.buffers[0], placed.buffers[1], placed.index_buffer][used];
            let (bytes, zeros) = (rig.read(buffer), vec![0; buffer.len]);
            let other = rig.holding(Device, if used == 1 { &zeros } else { &bytes });
            match used {
                _ if buffer.memory != Device => continue,
                1 => slow_copy(buffer, other),
                _ => {
                    rig.write(buffer, &zeros);
                    slow_copy(other, buffer)
                }
            }
            has_copy_between.then(|| between.enqueue(&copier).unwrap());
            placed.enqueue(&copier).unwrap();
            placed.assert_done();
            assert!(rig.read(other) == bytes, "{request:?}");
            rig.free(other);
        }
    }
}
