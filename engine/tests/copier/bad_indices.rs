//! An index that is out of range is an error, unless it is the padding.

use std::thread;

use gpu_memcpy::{CopyErrorKind, Indices, Layout, Side, View, ViewCopy, ViewErrorKind};

use crate::fake::{self, Quirks};
use crate::gathers::view;
use crate::platforms::{Gate, fake_rig};
use crate::support::Memory::{self, *};
use crate::support::{Buffer, Error, Rig, pages};

tests!([fake, nvidia, hip]: a_later_call_reports_a_bad_index_once, a_call_that_waits_reports_its_own_bad_index);
tests!([fake, nvidia, hip]: each_replay_reports_even_without_its_copier, the_padding_may_be_any_value);
tests!([fake, nvidia, hip]: an_empty_axis_has_no_good_index, threads_that_wait_each_get_their_own_error);

/// A gather of three of the rows 10, 11, 12 and 13, into a buffer that starts as 9s.
struct Gather {
    table: Buffer,
    list: Buffer,
    dst: Buffer,
}

impl Gather {
    fn new(rig: &Rig, indices: [i64; 3], dst: Memory) -> Self {
        let list = rig.holding(Device, &indices.map(i64::to_le_bytes).concat());
        Self { table: rig.holding(Device, &[10, 11, 12, 13]), list, dst: rig.holding(dst, &[9; 3]) }
    }

    fn indices(&self) -> Indices<'static> {
        Indices::of::<i64>(self.list.operand(), 3).unwrap()
    }

    fn by(&self, indices: Indices<'static>) -> ViewCopy<'static> {
        let src = view::<u8>(self.table, &[4]).select_by(0..1, indices).unwrap();
        ViewCopy::new(src, view::<u8>(self.dst, &[3])).unwrap()
    }

    fn copy(&self) -> ViewCopy<'static> {
        self.by(self.indices())
    }
}

/// The index, the length of its axis, and whether it is of an earlier copy.
#[track_caller]
fn details(result: Result<(), Error>) -> (i128, usize, bool) {
    let error = result.unwrap_err();
    assert_eq!((error.kind, error.index, error.status), (CopyErrorKind::BadIndex, None, None));
    error.bad_index.map(|bad| (bad.value, bad.axis_len, bad.is_of_earlier_copy)).unwrap()
}

fn a_later_call_reports_a_bad_index_once(rig: &Rig) {
    let (copier, bystander, gather) =
        (rig.copier(), rig.copier(), Gather::new(rig, [3, -7, 0], Device));
    let (later, gate) = (Gather::new(rig, [1, 1, 2], Device), Gate::close(rig));
    copier.copy_view(rig, &gather.copy()).unwrap();
    assert_eq!(copier.check(), Ok(()));
    gate.open();
    assert_eq!((rig.read(gather.dst), bystander.check()), (vec![13, 0, 10], Ok(())));

    let refused = copier.copy(rig, &pages::flat(gather.dst, later.dst));
    let Error { message, side, .. } = refused.clone().unwrap_err();
    assert_eq!(
        message,
        "the source of an earlier copy has the index -7, but its axis has length 4"
    );
    assert_eq!(
        (details(refused), side, rig.read(later.dst)),
        ((-7, 4, true), Some(Side::Source), vec![9; 3])
    );
    copier.copy_view(rig, &later.copy()).unwrap();
    assert_eq!((rig.read(later.dst), copier.check()), (vec![11, 11, 12], Ok(())));

    copier.copy_view(rig, &gather.copy()).unwrap();
    rig.synchronize();
    assert_eq!((details(copier.check()), copier.check()), ((-7, 4, true), Ok(())));
}

fn a_call_that_waits_reports_its_own_bad_index(rig: &Rig) {
    for copier in [rig.copier(), rig.copier_with(|options| options.kernels = false)] {
        let gather = Gather::new(rig, [1 << 40, 2, 1], Pageable);
        assert_eq!(details(copier.copy_view(rig, &gather.copy())), (1 << 40, 4, false));
        assert_eq!((&*gather.dst.bytes(), copier.check()), (&[0, 12, 11][..], Ok(())));
    }
}

fn each_replay_reports_even_without_its_copier(rig: &Rig) {
    let (mut copier, gather) = (rig.copier(), Gather::new(rig, [0; 3], Device));
    let graph = rig.capture(|| copier.copy_view(rig, &gather.copy()).unwrap());
    assert_eq!(graph.nodes, 1);
    for (round, index) in [4_i64, 4, 3, -1, 2, 4].into_iter().enumerate() {
        if round == 3 {
            copier = rig.copier();
        }
        rig.write(gather.list.part(8, 8), &index.to_le_bytes());
        graph.replay();
        let is_good = (0..4).contains(&index);
        assert_eq!(rig.read(gather.dst), [10, if is_good { 10 + index as u8 } else { 0 }, 10]);
        if !is_good {
            assert_eq!(details(copier.check()), (index.into(), 4, true));
        }
        assert_eq!(copier.check(), Ok(()));
    }
}

fn the_padding_may_be_any_value(rig: &Rig) {
    let copier = rig.copier();
    for (indices, padding, bytes, bad) in [
        ([-1, 2, -1], -1, [0, 12, 0], None),
        ([0, 2, 3], 2, [10, 0, 13], None),
        ([4, 1, 4], 4, [0, 11, 0], None),
        ([-1, -2, 0], -1, [0, 0, 10], Some(-2)),
    ] {
        let gather = Gather::new(rig, indices, Device);
        copier.copy_view(rig, &gather.by(gather.indices().with_padding(padding))).unwrap();
        assert_eq!(rig.read(gather.dst), bytes);
        assert_eq!(copier.check().err().map(|error| error.bad_index.unwrap().value), bad);
    }
    let unsigned =
        Indices::of::<u32>(rig.allocate(Device, 4).operand(), 1).unwrap().with_padding(-1);
    let error = view::<u8>(rig.allocate(Device, 4), &[4]).select_by(0..1, unsigned).unwrap_err();
    assert_eq!(
        (error.kind(), error.to_string().as_str()),
        (ViewErrorKind::Index, "the padding -1 is not a value of the indices' type, u32")
    );
}

fn an_empty_axis_has_no_good_index(rig: &Rig) {
    let (copier, gather) = (rig.copier(), Gather::new(rig, [0, 0, 0], Device));
    for (padding, is_bad) in [(0, false), (-1, true)] {
        let nothing =
            View::of::<u8>(gather.table.part(0, 0).operand(), Layout::packed(&[0]).unwrap())
                .unwrap();
        let selected = nothing.select_by(0..1, gather.indices().with_padding(padding)).unwrap();
        let plain = view::<u8>(gather.dst, &[3]);
        for (src, dst) in [(selected.clone(), plain.clone()), (plain, selected)] {
            copier.copy_view(rig, &ViewCopy::new(src, dst).unwrap()).unwrap();
            assert_eq!(rig.read(gather.dst), [0; 3]);
            assert_eq!(
                copier.check().err().map(|error| details(Err(error))),
                is_bad.then_some((0, 0, true))
            );
        }
    }
}

fn threads_that_wait_each_get_their_own_error(rig: &Rig) {
    let copier = &rig.copier();
    let work = |id: i64| {
        let rig = &rig.with_new_stream();
        let gather = Gather::new(rig, [1, id, 2], Pageable);
        for _ in 0..30 {
            let reported =
                copier.copy_view(rig, &gather.copy()).err().map(|error| details(Err(error)));
            assert_eq!(reported, (id >= 4).then_some((id.into(), 4, false)));
        }
    };
    thread::scope(|scope| (2..6).for_each(|id| drop(scope.spawn(move || work(id)))));
}

#[test]
fn good_indices_add_no_call_of_the_driver() {
    let rig = &fake_rig(Quirks::default());
    let (copier, gather) = (rig.copier(), Gather::new(rig, [0, 1, 2], Device));
    copier.copy_view(rig, &gather.copy()).unwrap();
    let calls = fake::calls_of(|| copier.copy_view(rig, &gather.copy()).unwrap());
    let is_question = |call: &&&str| call.contains("Get") || call.contains("Is");
    assert_eq!(
        calls.iter().filter(|call| !is_question(call)).collect::<Vec<_>>(),
        [&"cuLaunchKernelEx"]
    );
}
