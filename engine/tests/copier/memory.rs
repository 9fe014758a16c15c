//! What is proven about memory before anything is written, and the errors that this gives.

use gpu_memcpy::{CopyErrorKind, Layout, Operand, Side, Transfer, View, ViewCopy};

use crate::fake::{self, Quirks};
use crate::platforms::fake_rig;
use crate::support::Memory::*;
use crate::support::{Buffer, Error, PAGE, Request, Rig, Sample, pages, random_bytes};

tests!([fake, nvidia, hip]: an_overrun_is_an_error, a_wrong_kind_of_memory_is_corrected, a_page_cannot_span_two_registered_ranges);
tests!([fake, nvidia, hip]: holes_and_protections_are_errors, an_address_is_judged_anew_in_each_call, only_selected_pages_need_be_mapped);
tests!([nvidia]: another_stream_may_own_the_gaps);

const ROWS: usize = 1 << 14;

fn column(src: Operand<'static>, dst: Operand<'static>) -> Transfer<'static> {
    Transfer::of::<u32>(src.pitch(8), dst, [1, ROWS, 1]).unwrap()
}

#[track_caller]
fn assert_refused(result: Result<(), Error>, side: Side, cause: &str) {
    let error = result.unwrap_err();
    assert_eq!(
        (error.kind, error.side, error.status),
        (CopyErrorKind::Memory, Some(side), Some(1)),
        "{error:?}"
    );
    assert!(error.message.contains(cause), "{error:?}");
}

/// A fault would have ended the context.
fn assert_gpu_works(rig: &Rig) {
    Request::of(Sample::transpose(64, 4), [Device; 2]).check(rig, &rig.copier()).unwrap();
}

fn an_overrun_is_an_error(rig: &Rig) {
    let (copier, device) = (rig.copier(), rig.allocate(Device, 8 * ROWS).operand());
    for memory in [Device, Pool, Pinned, Registered, Managed] {
        let short = rig.allocate(memory, 4 * ROWS - 4096).part(0, 4 * ROWS).operand();
        assert_refused(
            copier.copy(rig, &column(device, short)),
            Side::Destination,
            "after 61440 bytes",
        );
        assert_eq!(
            copier.route(rig, &column(device, short)).unwrap_err().kind,
            CopyErrorKind::Memory
        );
        assert_refused(
            copier.copy(rig, &Transfer::of::<u32>(short, device.pitch(8), [1, ROWS, 1]).unwrap()),
            Side::Source,
            "after 61440 bytes",
        );
    }
    assert_refused(
        copier.copy(rig, &column(Operand::device(4096_u64, 8 * ROWS), device)),
        Side::Source,
        "does not know its address",
    );
    assert_gpu_works(rig);
}

fn a_wrong_kind_of_memory_is_corrected(rig: &Rig) {
    let copier = rig.copier();
    for len in [64, 1 << 20] {
        for (actual, declared) in [
            ([Device, Device], [Pinned, Device]),
            ([Pinned, Pinned], [Pinned, Device]),
            ([Pinned, Pageable], [Device, Pageable]),
        ] {
            let source = random_bytes(1, len);
            let (src, dst) =
                (rig.holding(actual[0], &source), rig.holding(actual[1], &vec![0; len]));
            copier
                .copy(
                    rig,
                    &pages::flat(
                        Buffer { memory: declared[0], ..src },
                        Buffer { memory: declared[1], ..dst },
                    ),
                )
                .unwrap();
            assert!(rig.read(dst) == source);
        }
    }
}

fn a_page_cannot_span_two_registered_ranges(rig: &Rig) {
    let host = rig.allocate(Pageable, 4 * 4096);
    for start in [0, 8192] {
        call!(rig, cuMemHostRegister_v2 | hipHostRegister(host.address + start, 8192, 0));
    }
    let across = pages::flat(host.part(6144, 4096), rig.allocate(Device, 4096));
    assert_refused(
        rig.copier().copy(rig, &across),
        Side::Source,
        "registered range after 2048 bytes",
    );
}

fn holes_and_protections_are_errors(rig: &Rig) {
    let (copier, plain, base) =
        (rig.copier(), rig.allocate(Device, 4 * PAGE).operand(), rig.reserve(6 * PAGE));
    // Writable, a hole, writable twice, read-only, and inaccessible.
    for (page, access) in [(0, 3), (2, 3), (3, 3), (4, 1), (5, 0)] {
        rig.map(base + page * PAGE, PAGE, access);
    }
    let pages = |first: usize| Operand::device((base + first * PAGE) as u64, 4 * PAGE).pitch(4096);
    let copy = |src, dst, count: usize| {
        copier.copy(rig, &Transfer::of::<u8>(src, dst, [8, count * PAGE / 4096, 1]).unwrap())
    };
    assert_refused(copy(pages(0), plain, 3), Side::Source, "after 2097152 bytes");
    assert_refused(copy(plain, pages(0), 3), Side::Destination, "after 2097152 bytes");
    assert_refused(copy(pages(1), plain, 1), Side::Source, "");
    assert_refused(copy(plain, pages(4), 1), Side::Destination, "after 0 bytes");
    assert_refused(copy(pages(5), plain, 1), Side::Source, "after 0 bytes");
    assert_refused(copy(plain, pages(2), 3), Side::Destination, "after 4194304 bytes");
    copy(pages(4), pages(0), 1).unwrap();
    copy(pages(2), plain, 3).unwrap();

    // Ragged rows are merged. They run up to the end of each side's page, and on one side row 30 goes beyond it.
    for (ends, side) in [([1, 3], Side::Source), ([4, 4], Side::Destination)] {
        let row = |row: usize| {
            let len = 8 + row % 7;
            let [src, dst] = [Side::Source, Side::Destination].map(|own| {
                let end = base + ends[usize::from(own == Side::Destination)] * PAGE;
                let start = match own == side {
                    true => end - 30 * 16 - 4 + row * 16,
                    false => end - PAGE + row * 16,
                };
                Operand::device(start as u64, len)
            });
            Transfer::of::<u8>(src, dst, [len, 1, 1]).unwrap()
        };
        let error = copier.copy_batch(rig, &Vec::from_iter((0..40).map(row))).unwrap_err();
        assert_eq!((error.side, error.index), (Some(side), Some(30)), "{error:?}");
    }
    assert_gpu_works(rig);
}

fn an_address_is_judged_anew_in_each_call(rig: &Rig) {
    let (copier, source) = (rig.copier(), random_bytes(4, 8 * ROWS));
    let (host, device) = (rig.holding(Registered, &source), rig.allocate(Vmm, 4 * ROWS));
    let upload = column(host.operand(), device.operand());
    copier.copy(rig, &upload).unwrap();
    rig.write(device, &[0; 4 * ROWS]);
    call!(rig, cuMemHostUnregister | hipHostUnregister(host.address));
    copier.copy(rig, &upload).unwrap();
    assert!(rig.read(device).chunks(4).eq(source.chunks(8).map(|row| &row[..4])));
    rig.free(device);
    assert_refused(copier.copy(rig, &upload), Side::Destination, "");
    assert_gpu_works(rig);
}

/// The pool is `[2, 4, PAGE]`, and only its odd pages are mapped.
fn only_selected_pages_need_be_mapped(rig: &Rig) {
    let pool = Buffer { memory: Vmm, address: rig.reserve(8 * PAGE), len: 8 * PAGE };
    for page in [1, 3, 5, 7] {
        rig.map(pool.address + page * PAGE, PAGE, 3);
        rig.write(pool.part(page * PAGE, 100), &[page as u8; 100]);
    }
    let (copier, dst) = (rig.copier(), rig.allocate(Device, 400));
    let gather = |pages| {
        let src = View::of::<u8>(
            pool.operand(),
            Layout::packed(&[2, 4, PAGE]).unwrap().slice(2, 0..100, 1).unwrap(),
        )
        .unwrap();
        let copy = ViewCopy::new(
            src.select(1, pages).unwrap(),
            View::of::<u8>(dst.operand(), Layout::packed(&[2, 2, 100]).unwrap()).unwrap(),
        );
        copier.copy_view(rig, &copy.unwrap())
    };
    gather(&[3, 1]).unwrap();
    assert_refused(gather(&[1, 2]), Side::Source, "");
    assert_eq!(rig.read(dst), [[3; 100], [1; 100], [7; 100], [5; 100]].concat());
}

#[test]
fn proving_selected_pages_asks_about_each_mapping_at_most_once() {
    let (rig, mappings) = (&fake_rig(Quirks::default()), 1024);
    let pool = Buffer { memory: Vmm, address: rig.reserve(mappings * PAGE), len: mappings * PAGE };
    (0..mappings).for_each(|page| _ = rig.map(pool.address + page * PAGE, PAGE, 3));
    let (copier, pages): (_, Vec<_>) =
        (rig.copier(), (0..1000).map(|index| index * 7919 % 8192).collect());
    let src = View::of::<u8>(
        pool.operand(),
        Layout::packed(&[64, 8192, 4096]).unwrap().slice(2, 0..16, 1).unwrap(),
    )
    .unwrap();
    let dst = View::of::<u8>(
        rig.allocate(Device, 64 * 16_000).operand(),
        Layout::packed(&[64, 1000, 16]).unwrap(),
    )
    .unwrap();
    let calls = fake::calls_of(|| {
        copier.copy_view(rig, &ViewCopy::new(src.select(1, &pages).unwrap(), dst).unwrap()).unwrap()
    });
    assert!(calls.len() < 2 * mappings + 20, "{}", calls.len());
}

/// The fake fails any kernel that touches such memory.
#[test]
fn managed_memory_that_is_not_shared_gets_no_kernel() {
    let rig = &fake_rig(Quirks { lacks_shared_managed_memory: true, ..Quirks::default() });
    let (copier, request) = (rig.copier(), Request::of(Sample::transpose(300, 4), [Managed; 2]));
    assert_eq!(request.place(rig).route(&copier), "Indirect(Managed)");
    request.check(rig, &copier).unwrap();
}

fn another_stream_may_own_the_gaps(rig: &Rig) {
    let (copier, other, rows) = (rig.copier(), rig.with_new_stream(), 1 << 16);
    for width in [3, 131] {
        let source = random_bytes(5, 2 * width * rows);
        let (src, dst) = (rig.holding(Device, &source), rig.allocate(Device, source.len()));
        for _ in 0..20 {
            rig.write(dst, &vec![0; dst.len]);
            for (x, rig) in [(0, rig), (width, &other)] {
                let [src, dst] =
                    [src, dst].map(|buffer| buffer.operand().pitch(2 * width).at([x, 0, 0]));
                copier.copy(rig, &Transfer::of::<u8>(src, dst, [width, rows, 1]).unwrap()).unwrap();
            }
            other.synchronize();
            assert!(rig.read(dst) == source);
        }
    }
}
