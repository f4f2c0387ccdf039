//! The codecs' own tests. `cli/tests/hosts/providers` proves them against the providers' SDKs.

mod endpoints;
mod properties;
mod replies;
mod requests;
