//! A block's shared memory. It notices if two waves use a byte with no barrier between them.

use crate::Result;

/// The waves that have used a byte since the last barrier, with a bit for each.
#[derive(Clone, Copy, Default)]
struct Users {
    readers: u32,
    writers: u32,
}

pub struct Shared {
    bytes: Vec<u8>,
    users: Vec<Users>,
}

impl Shared {
    pub fn new(len: usize) -> Self {
        Self { bytes: vec![0xBD; len], users: vec![Users::default(); len] }
    }

    pub fn pass_barrier(&mut self) {
        self.users.fill(Users::default());
    }

    pub fn access(
        &mut self,
        wave: usize,
        address: usize,
        len: usize,
        writes: bool,
    ) -> Result<&mut [u8]> {
        // Three words need the alignment of four.
        if address % len.next_power_of_two() != 0 {
            return Err(format!("{len} bytes at {address} in shared memory are misaligned").into());
        }
        let (range, size) = (address..address + len, self.bytes.len());
        for users in self
            .users
            .get_mut(range.clone())
            .ok_or_else(|| format!("byte {address} is beyond the {size} of shared memory"))?
        {
            if (users.writers | if writes { users.readers } else { 0 }) & !(1 << wave) != 0 {
                return Err(format!(
                    "two waves race for byte {address} of shared memory, so a barrier is missing"
                )
                .into());
            }
            *if writes { &mut users.writers } else { &mut users.readers } |= 1 << wave;
        }
        Ok(&mut self.bytes[range])
    }
}
