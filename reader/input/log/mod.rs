//! HotSpot's logs: `stamp` and `message` read a line, `piece` strings lines together, `merge` makes runs of those.

pub mod merge;
pub mod message;
pub mod pauses;
pub mod piece;
pub mod stamp;
