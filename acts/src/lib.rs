//! An operator's view of a gate's store.
