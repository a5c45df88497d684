//! The submodule `motifscan._core.learn`.

mod discovery;
mod forest;
mod seqlets;
mod svm;

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod learn {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        discovery::{Examples, Mixture, mask_repeats, mask_spans},
        forest::Forest,
        seqlets::{align_seqlets, find_instances, find_seqlets, sum_seqlets},
        svm::{Kernel, Svm, train_exact, train_linear},
    };

    #[pymodule_export]
    const MAX_INFORMATIVE: usize = motifscan_core::learn::svm::MAX_INFORMATIVE;
    #[pymodule_export]
    const MAX_LENGTH: usize = motifscan_core::learn::svm::MAX_LENGTH;
    #[pymodule_export]
    const MAX_KMER_LENGTH: usize = motifscan_core::learn::svm::MAX_KMER_LENGTH;
    #[pymodule_export]
    const MAX_WIDTH: usize = motifscan_core::learn::discovery::MAX_WIDTH;
    #[pymodule_export]
    const SEQLET_WINDOW_WIDTH: usize = motifscan_core::learn::seqlets::WINDOW_WIDTH;
    #[pymodule_export]
    const SEQLET_FRAME_WIDTH: usize = motifscan_core::learn::seqlets::FRAME_WIDTH;
    #[pymodule_export]
    const SEQLET_OFFSET_COUNT: usize = motifscan_core::learn::seqlets::OFFSET_COUNT;
    #[pymodule_export]
    const SMOOTHING_WEIGHTS: [f32; 9] = motifscan_core::learn::seqlets::SMOOTHING_WEIGHTS;

    /// Registers the submodule in `sys.modules`, so that it is importable by its full name.
    #[pymodule_init]
    fn register(module: &Bound<PyModule>) -> PyResult<()> {
        module.py().import("sys")?.getattr("modules")?.set_item("motifscan._core.learn", module)
    }
}
