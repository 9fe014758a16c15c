//! The safe calls that need no GPU.

use gpu_memcpy::{CopyErrorKind, Layout, Source, Target, host};

fn packed(shape: &[usize]) -> Layout {
    Layout::packed(shape).unwrap()
}

#[test]
fn slices_are_copied_filled_and_shifted() {
    let mut grid = [0_u16; 8];
    let columns = Source::new(&[1_u16, 2, 3, 4], packed(&[2, 2]).transpose(0, 1).unwrap());
    host::copy(columns, Target::new(&mut grid, packed(&[2, 4]).slice(1, ..2, 1).unwrap())).unwrap();
    host::fill(Target::new(&mut grid, packed(&[2, 4]).index(1, 3).unwrap()), 9).unwrap();
    assert_eq!(grid, [1, 3, 0, 9, 2, 4, 0, 9]);
    let behind = Layout::packed_at(&[7], 1).unwrap();
    host::copy(Source::in_target(packed(&[7])), Target::new(&mut grid, behind)).unwrap();
    assert_eq!(grid, [1, 1, 3, 0, 9, 2, 4, 0]);
}

#[test]
fn each_element_has_its_own_index_and_a_type_known_at_run_time() {
    let (table, indices) = ([1.5_f32, -2.5, 3.5, 4.5, 5.5, 6.5], [2_i8, 1, -1, 0]);
    let picked = || {
        Source::new(&table, packed(&[2, 3])).select_along(1, Source::new(&indices, packed(&[2, 2])))
    };
    assert_eq!(
        host::to_vec(picked().with_padding(-1).untyped().cast::<i64>()).unwrap(),
        [3, -2, 0, 4]
    );
    assert_eq!(
        host::to_vec(picked().with_padding(-1).divided_by(&[0.5, 0.25], Some(0))).unwrap(),
        [7.0, -5.0, 0.0, 18.0]
    );
    let error = host::to_vec(picked()).unwrap_err();
    assert_eq!(error.kind(), CopyErrorKind::BadIndex);
    assert!(error.to_string().contains("index -1, but its axis has length 3"), "{error}");
}

#[test]
fn a_source_changes_its_type_only_once() {
    let bytes = || Source::from(&[1.5_f32, 300.7]).cast::<u8>();
    assert_eq!(host::to_vec(bytes().converted::<u8>()).unwrap(), [1, 255]);
    let error = host::to_vec(bytes().untyped().cast::<f32>()).unwrap_err();
    assert!(error.to_string().contains("converted to U8 already"), "{error}");
}

#[test]
fn indices_may_have_their_type_at_run_time() {
    use gpu_memcpy::{Indices, Operand, Scalar, View, ViewCopy};

    let (table, indices, mut result) = ([5_u8, 6, 7], [2_i16, -1], [9_u8; 2]);
    let typed = |scalar| Indices::new(Operand::host(&indices), packed(&[2]), scalar);
    assert!(typed(Scalar::F16).is_err() && typed(Scalar::Bool).is_err());
    let src = View::of::<u8>(Operand::host(&table), packed(&[3])).unwrap();
    let src = src.select_by(0..1, typed(Scalar::I16).unwrap().with_padding(-1)).unwrap();
    let dst = View::of::<u8>(Operand::host_mut(&mut result), packed(&[2])).unwrap();
    unsafe { ViewCopy::new(src, dst).unwrap().run_on_host() }.unwrap();
    assert_eq!(result, [7, 0]);
}

#[test]
fn an_invalid_view_writes_nothing() {
    let mut target = [7_u8; 4];
    for source in [Source::new(&[1_u8; 3], packed(&[4])), Source::from(&[1_u8; 5])] {
        assert_eq!(host::copy(source, &mut target).unwrap_err().kind(), CopyErrorKind::View);
    }
    assert_eq!(target, [7; 4]);
}

/// No two elements adjoin, and the rows are too many for the caches, so the CPU goes through tiles.
#[test]
fn every_other_column_is_transposed() {
    let source: Vec<u32> = (0..5000 * 21).collect();
    let columns = Layout::strided(&[11, 5000], &[2, 21], 0).unwrap();
    let expected = (0..11 * 5000).map(|at| at / 5000 * 2 + at % 5000 * 21);
    assert!(expected.eq(host::to_vec(Source::new(&source, columns)).unwrap()));
}
