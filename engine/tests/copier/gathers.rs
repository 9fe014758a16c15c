//! Gathers and scatters.

use fastrand::Rng;
use gpu_memcpy::{Indices, Layout, View, ViewCopy};

use crate::fake::{self, Quirks};
use crate::platforms::{Gate, by_speed, fake_rig};
use crate::support::Memory::*;
use crate::support::{Buffer, Effect, Request, Rig, Sample, Selection, random_bytes};

tests!([fake, nvidia, hip]: a_graph_writes_tokens_to_the_slots_of_each_replay, ten_million_indices_gather_from_a_small_table);
tests!([fake, nvidia, hip]: pages_move_within_one_pool, a_sample_of_hostile_indices_stays_inside_the_view, a_repeated_index_writes_one_of_its_sources);
tests!([fake, nvidia, hip]: indices_are_read_in_stream_order, tiles_span_entries);
tests!([fake, nvidia, hip]: each_element_may_have_an_index_of_its_own, threads_share_a_scatter_to_the_host);
tests!([fake, nvidia]: a_selected_source_crosses_in_chunks);

pub fn view<T>(buffer: Buffer, shape: &[usize]) -> View<'static> {
    View::of::<T>(buffer.operand(), Layout::packed(shape).unwrap()).unwrap()
}

fn a_graph_writes_tokens_to_the_slots_of_each_replay(rig: &Rig) {
    let (copier, source, mut expected) =
        (rig.copier(), random_bytes(1, 7 * 8 * 256), random_bytes(2, 256 * 8 * 16 * 256));
    let (tokens, cache, slots) =
        (rig.holding(Device, &source), rig.holding(Device, &expected), rig.allocate(Device, 7 * 8));
    let by_slot = Layout::packed(&[256, 8, 16, 128]).unwrap().permute(&[0, 2, 1, 3]).unwrap();
    let dst = View::of::<u16>(cache.operand(), by_slot)
        .unwrap()
        .select_by(0..2, Indices::of::<i64>(slots.operand(), 7).unwrap().with_padding(-1))
        .unwrap();
    let graph = rig.capture(|| {
        copier
            .copy_view(rig, &ViewCopy::new(view::<u16>(tokens, &[7, 8, 128]), dst).unwrap())
            .unwrap()
    });
    assert_eq!(graph.nodes, 1);
    for chosen in [[0_i64, 17, -1, 4095, 300, -1, 16], [-1, 1, 2, 2048, -1, 15, 4000]] {
        rig.write(slots, &chosen.map(i64::to_le_bytes).concat());
        graph.replay();
        for (token, slot) in chosen
            .into_iter()
            .enumerate()
            .filter_map(|(token, slot)| Some((token, usize::try_from(slot).ok()?)))
        {
            for head in 0..8 {
                expected[((slot / 16 * 8 + head) * 16 + slot % 16) * 256..][..256]
                    .copy_from_slice(&source[(token * 8 + head) * 256..][..256]);
            }
        }
        assert!(rig.read(cache) == expected && copier.check().is_ok());
    }
}

fn ten_million_indices_gather_from_a_small_table(rig: &Rig) {
    let (copier, mut rng, count) = (rig.copier(), Rng::with_seed(1), 10_000_000);
    let (table, indices): (_, Vec<_>) =
        (random_bytes(1, 4000), (0..count).map(|_| rng.u32(..1000)).collect());
    let (bytes, expected): (Vec<_>, Vec<_>) = (
        indices.iter().flat_map(|index| index.to_le_bytes()).collect(),
        indices.iter().flat_map(|&index| &table[4 * index as usize..][..4]).copied().collect(),
    );
    for memory in [Device, Pageable] {
        let (list, dst) = (rig.holding(memory, &bytes), rig.allocate(Device, 4 * count));
        let src = view::<i32>(rig.holding(Device, &table), &[1000])
            .select_by(0..1, Indices::of::<u32>(list.operand(), count).unwrap())
            .unwrap();
        copier.copy_view(rig, &ViewCopy::new(src, view::<i32>(dst, &[count])).unwrap()).unwrap();
        assert!(rig.read(dst) == expected);
        [list, dst].into_iter().for_each(|buffer| rig.free(buffer));
    }
}

fn pages_move_within_one_pool(rig: &Rig) {
    let (copier, before) = (rig.copier(), random_bytes(1, 8 * 4096));
    let buffer = rig.holding(Device, &before);
    let pages = |pages| view::<u8>(buffer, &[8, 4096]).select(0, pages).unwrap();
    assert!(ViewCopy::new(pages(&[0, 5]), pages(&[6, 0])).unwrap().may_overlap());
    let copy = ViewCopy::new(pages(&[0, 5]), pages(&[6, 1])).unwrap();
    assert_eq!(
        (copy.may_overlap(), copier.route_view(rig, &copy).unwrap().as_str()),
        (false, "Kernel")
    );
    copier.copy_view(rig, &copy).unwrap();
    assert!(
        rig.read(buffer)
            == [0, 5, 2, 3, 4, 5, 0, 7].map(|page| &before[page * 4096..][..4096]).concat()
    );
}

/// The buffers are no larger than the views, so the emulator and the sanitizer see any access beyond them.
fn a_sample_of_hostile_indices_stays_inside_the_view(rig: &Rig) {
    let copier = rig.copier();
    for (side, bytes, is_signed) in (0..8).map(|bits| (bits & 1, 4 << (bits >> 1 & 1), bits >= 4)) {
        // These take words, chunks and tiles. Each entry is a matrix, and an index counts two axes.
        for (entry, element_size, is_transposed) in
            [([1, 1], 4, false), ([3, 7], 1, false), ([1, 150_001], 1, false), ([100, 90], 2, true)]
        {
            let mut indices = vec![
                0,
                5,
                -1,
                6,
                7,
                -6,
                3,
                i32::MAX.into(),
                i32::MIN.into(),
                1 << 16,
                1 << 24,
                -2,
                -3,
                100,
                1 << 30,
            ];
            indices.extend(
                [1 << 32, (1 << 32) + 1, i64::MAX, i64::MIN, i64::MIN + 2, 1 << 61, (1 << 62) + 4]
                    .iter()
                    .filter(|_| bytes == 8),
            );
            let mut layouts =
                [(); 2].map(|()| Layout::packed(&[indices.len(), entry[0], entry[1]]).unwrap());
            let shape = layouts[0].shape().to_vec();
            layouts[side] = match is_transposed {
                true => Layout::packed(&[3, 2, entry[1], entry[0]])
                    .unwrap()
                    .permute(&[1, 0, 3, 2])
                    .unwrap(),
                false => Layout::packed(&[2, 3, entry[0], entry[1]]).unwrap(),
            };
            let mut sample = Sample { shape, ..Sample::between(element_size, layouts) };
            sample.sides[side].selection = Some(Selection::By {
                indices,
                bytes,
                is_signed,
                axes: 2,
                padding: None,
                along: None,
            });
            Request::of(sample, [Device; 2]).check(rig, &copier).unwrap();
        }
    }
    // In a batch these take tiles that have several entries, some of which are missing.
    let samples = innermost_entries(1 << 16).into();
    Request { samples, ..Request::of(gather(1, 1), [Device; 2]) }.check(rig, &copier).unwrap();
}

/// Selections of at least this many bytes: of channels, of columns, and of rows that are transposed.
fn innermost_entries(bytes: usize) -> [Sample; 4] {
    let packed = |shape: &[usize]| Layout::packed(shape).unwrap();
    let scatter = |table: Layout, indices: Vec<i64>| {
        let shape = vec![table.shape()[0], indices.len()];
        let mut sample = Sample { selected_axis: 1, ..Sample::between(1, [packed(&shape), table]) };
        sample.sides[1].selection = Some(Selection::by(indices, 4));
        sample
    };
    let spread =
        |count: i64, modulus: i64| (0..count).map(|index| index * 37 % modulus - 2).collect();
    // These entries fill three tiles, so the tiles that one block moves have different ones.
    let rows = scatter(packed(&[300, bytes / 299]).permute(&[1, 0]).unwrap(), spread(300, 307));
    [
        scatter(packed(&[bytes / 2, 4]), vec![3, -1, 0]).reversed(),
        scatter(packed(&[bytes / 79, 200]), spread(80, 211)).reversed(),
        rows.clone().reversed(),
        rows,
    ]
}

fn a_repeated_index_writes_one_of_its_sources(rig: &Rig) {
    for memory in [Device, Pinned, Pageable] {
        let source: Vec<_> = (1..=64).flat_map(|entry| [entry; 5000]).collect();
        let (src, dst, list) = (
            rig.holding(memory, &source),
            rig.holding(memory, &[0; 15_000]),
            rig.holding(memory, &[1, 0, 0, 0].repeat(64)),
        );
        let scatter = view::<u8>(dst, &[3, 5000])
            .select_by(0..1, Indices::of::<u32>(list.operand(), 64).unwrap())
            .unwrap();
        rig.copier()
            .copy_view(rig, &ViewCopy::new(view::<u8>(src, &[64, 5000]), scatter).unwrap())
            .unwrap();
        assert!(rig.read(dst).into_iter().enumerate().all(|(at, byte)| if at / 5000 == 1 {
            (1..=64).contains(&byte)
        } else {
            byte == 0
        }));
    }
}

/// The emulator runs one thread after another, so it cannot tear an element. But it can refuse the stores that would.
#[test]
fn a_scatter_stores_each_aligned_element_whole() {
    let rig = &fake_rig(Quirks::default());
    let copier = rig.copier();
    for (size, is_transposed) in
        [2, 4, 8, 16].into_iter().flat_map(|size| [(size, false), (size, true)])
    {
        let (count, len) = (40, (80 << 10) / size + 1);
        let src = Layout::packed(&[len, count]).unwrap().permute(&[1, 0]).unwrap();
        let dst = Layout::packed(&[count, len]).unwrap();
        let mut sample =
            Sample::between(size, [if is_transposed { src } else { dst.clone() }, dst]);
        sample.sides[1].selection = Some(Selection::by((0..count as i64).rev().collect(), 4));
        let request = Request::of(sample, [Device; 2]);
        let placed = request.place(rig);
        fake::machine(|machine| machine.narrowest_access = Some((placed.buffers[1].address, size)));
        placed.enqueue(&copier).unwrap();
        placed.assert_done();
    }
}

fn gather(count: usize, width: usize) -> Sample {
    let mut sample = Sample::between(width, [(); 2].map(|()| Layout::packed(&[count]).unwrap()));
    sample.sides[0].selection = Some(Selection::by((0..count as i64).rev().collect(), 8));
    sample
}

fn threads_share_a_scatter_to_the_host(rig: &Rig) {
    let mut slots: Vec<i64> = (0..30_000).collect();
    Rng::with_seed(1).shuffle(&mut slots);
    let mut scatter = gather(slots.len(), 128).reversed();
    scatter.sides[1].selection = Some(Selection::by(slots, 4));
    for memories in [[Device, Pageable], [Pageable, Pageable]] {
        Request::of(scatter.clone(), memories).check(rig, &rig.copier()).unwrap();
    }
}

fn indices_are_read_in_stream_order(rig: &Rig) {
    let copier = rig.copier();
    for memories in [
        [Device, Device],
        [Pinned, Device],
        [Pageable, Device],
        [Pinned, Pinned],
        [Device, Pageable],
    ] {
        for (index_memory, count) in
            [(Device, 100), (Pinned, 100), (Pinned, 20_000), (OtherDevice, 100)]
        {
            let request = Request { index_memory, ..Request::of(gather(count, 8), memories) };
            let placed = request.place(rig);
            let (list, fresh) =
                (placed.index_buffer, rig.holding(Device, &rig.read(placed.index_buffer)));
            let zeros = rig.holding(Device, &vec![0; list.len]);
            rig.write(list, &vec![0; list.len]);
            let _gate = Gate::close_briefly(rig);
            rig.flat_copy(fresh.address, list.address, list.len);
            placed.enqueue(&copier).unwrap();
            rig.flat_copy(zeros.address, list.address, list.len);
            placed.assert_done();
        }
    }
}

#[test]
fn any_number_of_indices_takes_one_launch() {
    let rig = &fake_rig(Quirks { cannot_reach_pageable: true, ..Quirks::default() });
    let (copier, mut checked) = (rig.copier(), gather(300_000, 4));
    checked.sides[0].selection = Some(Selection::Checked((0..300_000).rev().collect()));
    for sample in [gather(300_000, 4), checked] {
        let request = Request::of(sample, [Device; 2]);
        let placed = request.place(rig);
        assert_eq!(
            fake::count(&fake::calls_of(|| placed.enqueue(&copier).unwrap()), "cuLaunchKernelEx"),
            1
        );
        placed.assert_done();
    }
}

/// 12,000 rows of 512 halves each give 500 elements by their own indices, which then go back to where they came from.
fn each_element_may_have_an_index_of_its_own(rig: &Rig) {
    let (rows, packed) =
        (by_speed(rig, 300, 12_000), |rows, len| Layout::packed(&[rows, len]).unwrap());
    let indices =
        (0..rows as i64).flat_map(|row| (0..500).map(move |column| (row + 37 * column) % 512));
    let mut scatter =
        Sample { selected_axis: 1, ..Sample::between(2, [packed(rows, 500), packed(rows, 512)]) };
    scatter.sides[1].selection = Some(Selection::along(indices.collect(), 8, packed(rows, 500)));
    let copier = rig.copier();
    for sample in [scatter.clone().reversed(), scatter] {
        for (memory, index_memory) in [(Device, Device), (Pageable, Pageable), (Pinned, Device)] {
            Request { index_memory, ..Request::of(sample.clone(), [memory; 2]) }
                .check(rig, &copier)
                .unwrap();
        }
    }
}

/// The copies of a batch are tiled from 64 KiB on.
fn tiles_span_entries(rig: &Rig) {
    let (copier, mut rng) = (rig.copier(), crate::random::rng(7));
    let selecting = |rng: &mut Rng| loop {
        let bytes = rng.usize(70_000..140_000);
        let sample = Sample::random(rng, bytes);
        let selects = sample.sides.iter().any(|side| side.selection.is_some());
        if selects
            && sample.sides[1].element_size <= 37
            && !matches!(sample.effect, Effect::Fill(_))
        {
            return sample;
        }
    };
    for round in 0..by_speed(rig, 24, 120) {
        let samples = (0..16).map(|_| selecting(&mut rng)).collect();
        let memories = [[Device; 2], [Device; 2], [Pinned, Device], [Device, Pinned]][round % 4];
        Request { samples, ..Request::of(gather(1, 1), memories) }.check(rig, &copier).unwrap();
    }
}

#[test]
fn entries_that_are_innermost_on_one_side_take_one_launch_of_tiles() {
    let rig = &fake_rig(Quirks::default());
    // The second sample picks most of each short row, which the row kernels do as well.
    let [channels, _, gather, scatter] = innermost_entries(4 << 20);
    for sample in [channels, gather, scatter] {
        fake::machine(|machine| machine.kernels.clear());
        let request = Request::of(sample, [Device; 2]);
        request.check(rig, &rig.copier()).unwrap();
        assert_eq!(
            fake::machine(|machine| machine.kernels.clone()),
            [("tiles".into(), 1)].into(),
            "{request:?}"
        );
    }
}

/// The buffer that the source crosses into starts with entry 1, so entry 0 would lie before it.
#[test]
fn a_selection_may_leave_out_the_first_entry_of_far_memory() {
    let (rig, layout) = (&fake_rig(Quirks::default()), |len| Layout::packed(&[len]).unwrap());
    let mut sample = Sample::between(4, [layout(5000), layout(5000)]);
    (sample.sides[0].layout, sample.sides[0].selection) =
        (layout(5001), Some(Selection::Checked((1..=5000).rev().collect())));
    Request::of(sample, [OtherDevice, Pageable]).check(rig, &rig.copier()).unwrap();
}

/// Indices on the device that pick `count` columns of a table, and write them as rows.
fn columns_to_rows([rows, columns]: [usize; 2], count: usize) -> Sample {
    let target = Layout::packed(&[count, rows]).unwrap().permute(&[1, 0]).unwrap();
    let mut sample = Sample::between(1, [Layout::packed(&[rows, count]).unwrap(), target]);
    let indices = (0..count).map(|index| (index * 7919 % (columns + 2)) as i64 - 1).collect();
    (sample.selected_axis, sample.sides[0].layout) = (1, Layout::packed(&[rows, columns]).unwrap());
    sample.sides[0].selection = Some(Selection::by(indices, 4));
    sample
}

/// Each table is larger than the buffer that it crosses in. The first has only one entry.
fn selections_in_chunks() -> [Request; 3] {
    let mut only_entry = gather(2, 65 << 20);
    only_entry.sides[0].layout = Layout::packed(&[1]).unwrap();
    [
        (only_entry, OtherDevice),
        (columns_to_rows([70, 1 << 20], 12_000), OtherDevice),
        (columns_to_rows([70, 100_000], 1200), Pageable),
    ]
    .map(|(sample, memory)| Request {
        index_memory: Device,
        ..Request::of(sample, [memory, Device])
    })
}

fn a_selected_source_crosses_in_chunks(rig: &Rig) {
    selections_in_chunks().iter().for_each(|request| request.check(rig, &rig.copier()).unwrap());
}

#[test]
fn only_kernels_read_the_indices_of_a_source_that_crosses_whole() {
    let rig = &fake_rig(Quirks { cannot_reach_pageable: true, ..Quirks::default() });
    let layout = Layout::packed(&[300, 40]).unwrap();
    let mut along = Sample::between(
        2,
        [layout.slice(1, 3..33, 1).unwrap(), Layout::packed(&[300, 30]).unwrap()],
    );
    let indices = (0..9000).map(|item| item * 7 % 300).collect();
    along.sides[0].selection = Some(Selection::along(indices, 2, along.sides[1].layout.clone()));
    for request in
        selections_in_chunks()[1..].iter().chain([&Request::of(along, [Pageable, Device])])
    {
        let (copier, placed) = (rig.copier(), request.place(rig));
        let gate = Gate::close(rig);
        let calls = fake::calls_of(|| placed.enqueue(&copier).unwrap());
        gate.open();
        placed.assert_done();
        let copies = fake::count(&calls, "cuMemcpy3DAsync_v2");
        assert!(copies <= 4, "{copies} copies from {:?}", request.memories[0]);
    }
}
