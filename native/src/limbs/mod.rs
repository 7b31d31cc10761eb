//! The searches on limb code: routing bits, synthesising linear maps, and finding loops and subroutines.
//!
//! Ties go to the first candidate, and no map is ever iterated, so that rounds that are alike come out alike.

pub mod collections;
mod common;
mod gather;
mod hoisting;
mod linear;
mod networks;
mod periods;
mod prices;
#[cfg(feature = "python")]
pub mod python;
mod repeats;
mod router;
mod step;

/// The constants of these names in `compiler/tuning.py`.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject), pyo3(rename_all = "SCREAMING_SNAKE_CASE"))]
pub struct Tuning {
    router_copies_tried: usize,
    uses_worth_spreading: usize,
    most_terms_to_factor: usize,
    factoring_work: usize,
    most_factorings: usize,
    periods_per_scale: usize,
    most_period_multiples: usize,
    most_queued_limbs: usize,
    most_loop_passes: usize,
    loop_steps_always_allowed: usize,
    steps_in_a_macro: usize,
    steps_in_loop_control: usize,
    trips_worth_peeling: usize,
    longest_subroutine: usize,
    subroutines_weighed: usize,
    return_bytes: f64,
    copy_price: prices::Price,
}
