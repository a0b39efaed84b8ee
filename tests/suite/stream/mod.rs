//! Statistics of data that comes in pieces.

mod merging;
mod partials;
