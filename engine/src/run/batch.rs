//! Turns transfers and copies of views into requests. Like copies that follow each other become one.

use std::borrow::Cow;

use gpu_memcpy_sys::{MemoryKind, Transfer};

use super::{Call, Request};
use crate::error::Failure;
use crate::facts::{Claim, Claims};
use crate::hint::unlikely;
use crate::route::Reason;
use crate::shape::{DST, Operation, SRC};
use crate::view::ViewCopy;

/// Fewer copies are quicker as jobs of their own, which need no list.
const LEAST_JOINED: usize = 4;

/// The first request is short, so that the GPU starts early. Later ones grow, since on a busy GPU each
/// launch waits. They grow slowly enough that the GPU still has work while the next one is planned.
const FIRST_JOINED: usize = 2048;
const MOST_JOINED: usize = 1 << 16;

#[expect(clippy::large_enum_variant, reason = "a box would cost each transfer an allocation")]
pub enum Form<'a> {
    Empty,
    Array(&'a Transfer<'a>),
    Linear(Cow<'a, Operation>, Claims),
}

/// What a batch consists of.
pub trait Item {
    const IS_VIEW: bool;

    fn form(&self) -> Form<'_>;

    fn as_transfer(&self) -> Option<&Transfer<'_>> {
        None
    }

    /// Gives the start of another copy's operation, if that is all in which it differs from this one's.
    fn start_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]>;
}

impl Item for Transfer<'_> {
    const IS_VIEW: bool = false;

    #[inline]
    fn as_transfer(&self) -> Option<&Transfer<'_>> {
        Some(self)
    }

    #[inline]
    fn form(&self) -> Form<'_> {
        match [self.src().kind(), self.dst().kind()] {
            _ if self.is_empty() => Form::Empty,
            [MemoryKind::Array, _] | [_, MemoryKind::Array] => Form::Array(self),
            kinds => Form::Linear(
                Cow::Owned(Operation::of_transfer(self)),
                Claims::of(kinds.map(Claim::Declared)),
            ),
        }
    }

    #[inline]
    fn start_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]> {
        let (extent @ [_, height, depth], first) =
            (self.extent_in_bytes(), [self.src(), self.dst()]);
        let first = first.map(|side| (side.kind(), side.pitch_bytes(), side.slice_height_rows()));
        move |other| {
            let (src, dst) = (other.src(), other.dst());
            // A stride that is never used does not make two transfers unlike.
            let is_like = [(&src, &first[SRC]), (&dst, &first[DST])].iter().all(
                |(side, (kind, pitch, slice_height))| {
                    side.kind() == *kind
                        && (height == 1 && depth == 1 || side.pitch_bytes() == *pitch)
                        && (depth == 1 || side.slice_height_rows() == *slice_height)
                },
            );
            (is_like && other.extent_in_bytes() == extent)
                .then(|| [src.address().expose_provenance(), dst.address().expose_provenance()])
        }
    }
}

impl Item for ViewCopy<'_> {
    const IS_VIEW: bool = true;

    #[inline]
    fn form(&self) -> Form<'_> {
        self.operation
            .as_ref()
            .map_or(Form::Empty, |operation| Form::Linear(Cow::Borrowed(operation), self.claims))
    }

    #[inline]
    fn start_of_like(&self) -> impl Fn(&Self) -> Option<[usize; 2]> {
        |copy| {
            let (first, other) = (self.operation.as_ref()?, copy.operation.as_ref()?);
            let is_like = first.row_len == other.row_len
                && first.axes[..] == other.axes[..]
                && !(first.has_lists() || other.has_lists())
                && self.claims.sides == copy.claims.sides
                && first.first_channel == other.first_channel
                && first.effect == other.effect;
            is_like.then_some(other.start)
        }
    }
}

impl<'a> Call<'a> {
    #[inline]
    pub(super) fn submit_all<I: Item>(&mut self, copies: &'a [I]) -> Result<(), Failure> {
        if matches!(copies, [only] if only.as_transfer().is_some_and(|transfer| self.try_small_transfer(transfer)))
        {
            return Ok(());
        }
        while let rest @ [first, ..] = &copies[self.done..] {
            match first.form() {
                Form::Empty => self.count_done(Reason::Empty),
                Form::Array(transfer) => self.submit_array(transfer)?,
                Form::Linear(operation, claims) => {
                    let alone = Request {
                        operation: &operation,
                        claims,
                        copies: 1,
                        may_overlap: false,
                        is_view: I::IS_VIEW,
                    };
                    if unlikely(rest.len() >= LEAST_JOINED) && self.submit_joined(alone, rest)? {
                        continue;
                    }
                    let may_overlap = !claims.are_disjoint && operation.may_overlap();
                    self.submit(Request { may_overlap, ..alone })?;
                }
            }
        }
        Ok(())
    }

    /// Submits the leading copies that are like the first as one request, and returns whether it did.
    #[inline(never)]
    fn submit_joined<I: Item>(
        &mut self,
        first: Request<'_, 'a>,
        copies: &[I],
    ) -> Result<bool, Failure> {
        let most = (self.done / 3).clamp(FIRST_JOINED, MOST_JOINED).min(copies.len());
        let may_join = copies[0].start_of_like()(&copies[LEAST_JOINED - 1]).is_some();
        let Some(joined) = may_join.then(|| join(first.operation, &copies[..most])).flatten()
        else {
            return Ok(false);
        };
        let (copies, claims) = (joined.entry_count(), Claims { is_joined: true, ..first.claims });
        self.submit(Request { copies, claims, operation: &Cow::Owned(joined), ..first })
            .map(|()| true)
    }
}

/// One operation for the leading copies that are like the first, if there are enough of them. A copy
/// whose own sides may overlap ends them. No memory is proven yet, so they also end before the operation's
/// size or its spans could exceed an `isize`.
fn join<I: Item>(first: &Operation, copies: &[I]) -> Option<Operation> {
    let start_of = copies[0].start_of_like();
    copies[1..LEAST_JOINED].iter().try_for_each(|copy| start_of(copy).map(drop))?;

    let (spans, mut moved) = ([SRC, DST].map(|side| first.span(side)), None::<Operation>);
    let mut must_go_alone = |start: [usize; 2]| {
        let [src, dst] = [SRC, DST].map(|side| {
            spans[side].start.wrapping_add(start[side].wrapping_sub(first.start[side]))
        });
        let distance = |start: [usize; 2]| start[SRC].wrapping_sub(start[DST]);
        let is_known = moved.as_ref().is_some_and(|moved| distance(moved.start) == distance(start));
        let (src_end, dst_end) = (src + spans[SRC].len(), dst + spans[DST].len());
        src_end | dst_end > isize::MAX as usize
            || src < dst_end
                && dst < src_end
                && !is_known
                && moved.insert(Operation { start, ..first.clone() }).may_overlap()
    };
    let copies = &copies[..copies.len().min(isize::MAX as usize / first.bytes())];
    let [mut src, mut dst] = [(); 2].map(|()| Vec::with_capacity(copies.len()));
    for start in
        copies.iter().map_while(|copy| start_of(copy).filter(|start| !must_go_alone(*start)))
    {
        src.push(start[SRC]);
        dst.push(start[DST]);
    }
    // A short run's lists may wait for other steps, and must not keep all that room.
    [&mut src, &mut dst].into_iter().for_each(Vec::shrink_to_fit);
    (src.len() >= LEAST_JOINED).then(|| first.clone().repeated_at([src, dst]))
}
