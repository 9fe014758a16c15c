use super::Memory::{Device, Pageable, Pinned};
use super::*;
use crate::shape::{Axis, DST};

const DRIVER: Route = Route::Driver(Reason::FastEnough);
const ALONE: Setting = Setting { copies: 1, batch_len: 1, threads: 8 };

fn rows(width: usize, count: usize, src_pitch: usize, dst_pitch: usize) -> Region {
    let strides = [src_pitch, dst_pitch].map(|pitch| pitch as isize);
    Region::new([1 << 40, 1 << 41], width, [Axis { len: count, strides }])
}

fn choose(region: &Region, sides: [Memory; 2], batch_len: usize) -> Route {
    choose_route(region, sides, Setting { batch_len, ..ALONE })
}

#[test]
fn the_device_gets_kernels_and_the_host_alone_the_driver() {
    let region = rows(64, 4, 128, 64);
    assert_eq!(choose(&region, [Device, Device], 1), Route::Kernel);
    let flat = rows(64, 4, 64, 64);
    assert_eq!([1, 2].map(|len| choose(&flat, [Device, Device], len)), [DRIVER, Route::Kernel]);
    for sides in [[Pinned, Pinned], [Pinned, Pageable], [Pageable, Pinned], [Pageable, Pageable]] {
        assert_eq!(choose(&region, sides, 1), Route::Driver(Reason::HostToHost));
    }
}

#[test]
fn rule_10_pinned_memory_gets_a_kernel_only_for_a_clear_win() {
    let many = 1 << 20;
    for (region, up, down) in [
        (rows(3, many, 4, 3), Route::Kernel, Route::Kernel),
        (rows(4, many, 4, 256), Route::Kernel, DRIVER),
        (rows(8, many, 256, 8), DRIVER, Route::Kernel),
        (rows(4, 100, 8, 4), DRIVER, DRIVER),
        (rows(2048, many, 4096, 2048), DRIVER, DRIVER),
        (rows(4, many, 4, 4), DRIVER, DRIVER),
    ] {
        assert_eq!(
            [choose(&region, [Pinned, Device], 1), choose(&region, [Device, Pinned], 1)],
            [up, down],
            "{region:?}"
        );
    }
}

#[test]
fn only_a_host_copy_that_may_gain_is_worth_a_query() {
    for (width, count, src_pitch, expected) in [
        (64, 4, 128, WorthAsking::No),
        (64, 4, 64, WorthAsking::No),
        (33, 200, 64, WorthAsking::OnlyIfPageable),
        (64, 300, 64, WorthAsking::OnlyIfPageable),
        (64, 3000, 64, WorthAsking::Yes),
        (3000, 3000, 3000, WorthAsking::OnlyIfPageable),
        (4, 10_000, 8, WorthAsking::Yes),
    ] {
        assert_eq!(
            worth_asking(&rows(width, count, src_pitch, width), count, SRC, ALONE),
            expected
        );
    }
}

#[test]
fn a_batch_shares_the_cost_of_a_launch() {
    let tile = rows(256, 32, 4096, 256);
    assert_eq!([1, 100].map(|len| choose(&tile, [Pinned, Device], len)), [DRIVER, Route::Kernel]);
}

#[test]
fn pageable_memory_is_staged_unless_the_copy_is_small() {
    for (region, route) in [
        (rows(64, 4, 128, 64), DRIVER),
        (rows(4, 10_000, 4, 4), DRIVER),
        (rows(4, 10_000, 8, 4), Route::Staging),
        (rows(33, 200, 64, 33), Route::Staging),
        (rows(1 << 24, 1, 1 << 24, 1 << 24), Route::Staging),
    ] {
        assert_eq!(
            [choose(&region, [Pageable, Device], 1), choose(&region, [Device, Pageable], 1)],
            [route; 2],
            "{region:?}"
        );
    }
}

#[test]
fn an_upload_that_scatters_less_than_words_is_staged_only_with_a_kernel() {
    let route = |region| choose(&region, [Pageable, Device], 1);
    for width in 1..4 {
        for host_pitch in [width, 8, 4096] {
            let scatter = |count| route(rows(width, count, host_pitch, 131));
            assert_eq!([20_000, 175_560].map(scatter), [DRIVER; 2], "{width} at {host_pitch}");
            assert_eq!(scatter(1 << 20), Route::Staging, "{width} at {host_pitch}");
        }
        assert_eq!(route(rows(width, 175_560, 8, width)), Route::Staging);
        assert_eq!(
            choose(&rows(width, 175_560, 131, width), [Device, Pageable], 1),
            Route::Staging
        );
    }
    assert_eq!(route(rows(4, 1 << 18, 4, 16)), Route::Staging);
}

#[test]
fn small_pageable_pages_are_staged_exactly_when_they_share_a_kernel() {
    let page = rows(512, 1, 0, 0);
    for copies in 2..1000 {
        let setting = Setting { copies, batch_len: copies, ..ALONE };
        let takes_kernel = staged_step_takes_kernel(&page, SRC, copies);
        let is_staged = choose_route(&page, [Pageable, Device], setting) == Route::Staging;
        let is_planned = !is_too_small_to_plan(HostRows::of(&page, SRC), setting);
        assert_eq!([is_staged, is_planned], [takes_kernel; 2], "{copies}");
    }
}

#[test]
fn one_thread_stages_only_what_the_driver_packs_badly() {
    let route = |region| choose_route(&region, [Pageable, Device], Setting { threads: 1, ..ALONE });
    assert_eq!(route(rows(64 << 20, 1, 0, 0)), DRIVER);
    assert_eq!(route(rows(3, 1 << 20, 4, 3)), Route::Staging);
}

#[test]
fn a_staged_copy_takes_a_kernel_only_for_a_large_gain() {
    for (rows_in_column, expected) in [(1 << 18, false), (1 << 22, true)] {
        assert_eq!(staged_step_takes_kernel(&rows(4, rows_in_column, 4, 16), SRC, 1), expected);
        assert_eq!(staged_step_takes_kernel(&rows(4, rows_in_column, 16, 4), DST, 1), expected);
    }
    let page = rows(4096, 1, 0, 0);
    assert_eq!(
        [16, 1000].map(|copies| staged_step_takes_kernel(&page, SRC, copies)),
        [false, true]
    );
}

#[test]
fn pinned_memory_is_worth_a_wait_only_for_sparse_narrow_rows() {
    for (region, host_side, expected) in [
        (rows(8, 1 << 18, 4096, 8), SRC, true),
        (rows(4, 1 << 22, 64, 4), SRC, true),
        (rows(1, 1 << 20, 1, 2), DST, true),
        (rows(4, 1 << 22, 4, 64), SRC, false),
        (rows(2048, 1 << 16, 4096, 2048), SRC, false),
        (rows(4, 100, 64, 4), SRC, false),
    ] {
        assert_eq!(staging_pinned_wins(&region, host_side, ALONE), expected, "{region:?}");
    }
}
