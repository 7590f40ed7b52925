//! HotSpot's logs.
//!
//! `stamp` and `message` read a line. `pieces` decides which JVM wrote it, and `piece` adds it to what is known of that
//! JVM. `link` finds the pieces of one run and `merge` makes one of them. `pauses` and `table` place what was
//! logged apart from its safepoint.

mod link;
pub mod merge;
pub mod message;
pub mod pauses;
pub mod piece;
pub mod pieces;
pub mod stamp;
mod table;
