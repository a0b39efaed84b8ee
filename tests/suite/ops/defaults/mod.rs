//! Calls that must be right, or be refused, with no option set.

mod replays;
