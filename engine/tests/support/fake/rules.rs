//! Fails a test if a call of the engine breaks one of the rules in `run/stream.rs`, or holds up other streams.

use std::collections::BTreeSet;

use super::{THREAD, machine};

/// What the engine's call on this thread may use, and what it has done so far.
#[derive(Default)]
pub struct Watch {
    pub given_stream: Option<usize>,
    pub own_streams: BTreeSet<usize>,
    pub events_on_given_stream: BTreeSet<usize>,
    pub faults: Vec<String>,
}

impl Watch {
    pub fn note_use_of(&mut self, stream: usize) {
        if Some(stream) != self.given_stream && !self.own_streams.contains(&stream) {
            self.faults.push(format!("it touched the stream {stream:#x}, which it was not given"));
        }
    }
}

/// Runs a call of the engine, which was given this stream or none.
pub fn watch(given_stream: Option<usize>, call: &mut dyn FnMut()) {
    THREAD
        .with_borrow_mut(|thread| thread.watch = Some(Watch { given_stream, ..Watch::default() }));
    call();
    let mut watch = THREAD.with_borrow_mut(|thread| thread.watch.take()).unwrap();
    // A test that makes a call fail can keep the engine from cleaning up.
    let was_disturbed =
        machine(|machine| machine.failing_call.is_some() || !machine.failing_functions.is_empty());
    if !was_disturbed && !watch.events_on_given_stream.is_empty() {
        watch.faults.push("it kept an event of the given stream".into());
    }
    assert_eq!(watch.faults, [""; 0], "a call of the engine broke a rule");
}
