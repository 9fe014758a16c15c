use super::Memory::{Device, Pageable, Pinned};
use super::*;
use crate::shape::Axis;

const DRIVER: Route = Route::Driver(Reason::FastEnough);

fn rows(width: usize, count: usize, src_pitch: usize, dst_pitch: usize) -> Region {
    let strides = [src_pitch, dst_pitch].map(|pitch| pitch as isize);
    Region::new([1 << 40, 1 << 41], width, [Axis { len: count, strides }])
}

fn choose(region: &Region, sides: [Memory; 2], batch_len: usize) -> Route {
    choose_route(region, 1, sides, batch_len)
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
        (33, 100, 64, WorthAsking::OnlyIfPageable),
        (64, 300, 64, WorthAsking::OnlyIfPageable),
        (64, 3000, 64, WorthAsking::Yes),
        (4, 10_000, 8, WorthAsking::Yes),
    ] {
        assert_eq!(worth_asking(&rows(width, count, src_pitch, width), count, SRC, 1), expected);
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
        (rows(33, 100, 64, 33), Route::Staging),
        (rows(1 << 24, 1, 1 << 24, 1 << 24), Route::Staging),
    ] {
        assert_eq!(
            [choose(&region, [Pageable, Device], 1), choose(&region, [Device, Pageable], 1)],
            [route; 2],
            "{region:?}"
        );
    }
}
