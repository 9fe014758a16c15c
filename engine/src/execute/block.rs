//! One allocation of pinned memory, from which staging buffers are cut.

use std::ops::Range;

use crate::backend::Backend;

pub struct Block {
    pub host: Range<usize>,
    /// The address at which kernels see its first byte.
    pub device: usize,
    /// The addresses that no buffer has. They ascend, and no two ranges adjoin.
    free: Vec<Range<usize>>,
}

impl Block {
    fn new(host: Range<usize>, device: usize) -> Self {
        Self { free: vec![host.clone()], host, device }
    }

    pub fn allocate(backend: &dyn Backend, bytes: usize) -> Option<Self> {
        backend
            .allocate_pinned(bytes)
            .ok()
            .map(|[host, device]| Self::new(host..host + bytes, device))
    }

    /// Frees a block that has no buffers. This waits for every stream of the context.
    pub fn free(self, backend: &dyn Backend) {
        // SAFETY: nothing uses the memory, and this was its only owner.
        unsafe { backend.free_pinned(self.host.start) }
    }

    pub fn is_in_use(&self) -> bool {
        self.free.first() != Some(&self.host)
    }

    /// Takes the lowest free bytes that fit, which are the likeliest to be in the CPU's cache.
    pub fn take(&mut self, bytes: usize) -> Option<Range<usize>> {
        let index = self.free.iter().position(|range| range.len() >= bytes)?;
        let start = self.free[index].start;
        self.free[index].start += bytes;
        if self.free[index].is_empty() {
            self.free.remove(index);
        }
        Some(start..start + bytes)
    }

    pub fn give_back(&mut self, mut buffer: Range<usize>) {
        let index = self.free.partition_point(|range| range.start < buffer.start);
        if self.free.get(index).is_some_and(|next| next.start == buffer.end) {
            buffer.end = self.free.remove(index).end;
        }
        match self.free[..index].last_mut() {
            Some(previous) if previous.end == buffer.start => previous.end = buffer.end,
            _ => self.free.insert(index, buffer),
        }
    }
}

#[test]
fn buffers_never_share_bytes_and_all_come_back() {
    let (mut block, mut rng) = (Block::new(1000..3000, 0), fastrand::Rng::with_seed(1));
    let mut buffers: Vec<Range<usize>> = Vec::new();
    for _ in 0..10_000 {
        let bytes = rng.usize(1..300);
        let has_room = block.free.iter().any(|range| range.len() >= bytes);
        let taken = block.take(bytes);
        assert_eq!(has_room, taken.is_some());
        if let Some(new) = taken {
            assert!(new.len() == bytes && new.start >= 1000 && new.end <= 3000);
            assert!(buffers.iter().all(|old| old.end <= new.start || new.end <= old.start));
            buffers.push(new);
        }
        if !has_room || rng.u8(..3) == 0 {
            block.give_back(buffers.swap_remove(rng.usize(..buffers.len())));
        }
        assert_eq!(block.is_in_use(), !buffers.is_empty());
    }
    buffers.into_iter().for_each(|buffer| block.give_back(buffer));
    assert_eq!(block.take(2000), Some(1000..3000));
}
