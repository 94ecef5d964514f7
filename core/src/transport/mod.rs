mod channel;
pub(crate) mod network;
pub use self::channel::{Channel, Connector};
