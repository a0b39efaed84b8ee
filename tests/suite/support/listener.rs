//! The least `tracing` subscriber. The suite and `benches/` share it.

use tracing::field::Visit;
use tracing::{Event, Metadata, Subscriber, span};

/// Shows the fields of every event to a copy of its visitor.
pub(crate) struct Listener<V>(pub(crate) V);

impl<V: Visit + Copy + 'static> Subscriber for Listener<V> {
    fn event(&self, event: &Event<'_>) {
        let mut visitor = self.0;
        event.record(&mut visitor);
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
