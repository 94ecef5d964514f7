//! What an embedding model is shown of a tool, and how its vectors are compared.

use std::sync::Arc;

use super::words::spelled_out;
use super::{Entry, start_of};

/// Small models read a few hundred tokens, and a description says what its tool does at the start.
const LONGEST_EMBEDDED: usize = 1000;

impl Entry {
    /// The text to embed, as in `fs read file: Reads a file.`
    pub(crate) fn gist(&self) -> String {
        let name = spelled_out(&format!("{} {}", self.server, self.original_name));
        let words: Vec<_> = start_of(&self.description, super::LONGEST_TEXT).split_whitespace().collect();
        start_of(&format!("{name}: {}", words.join(" ")), LONGEST_EMBEDDED).to_owned()
    }
}

/// A direction: its length is 1, or 0 if it was given none.
#[derive(Debug, Clone)]
pub(crate) struct Vector(Arc<[f32]>);

impl Vector {
    /// `None` if there are no numbers, or one is not finite.
    pub(crate) fn new(numbers: &[f32]) -> Option<Self> {
        let length = numbers.iter().map(|&number| f64::from(number).powi(2)).sum::<f64>().sqrt();
        let scaled = |&number: &f32| (f64::from(number) / length.max(f64::MIN_POSITIVE)) as f32;
        (length.is_finite() && !numbers.is_empty()).then(|| Self(numbers.iter().map(scaled).collect()))
    }

    pub(crate) fn dimensions(&self) -> usize {
        self.0.len()
    }

    /// Eight sums side by side, since the compiler may not reorder a single one into vector instructions.
    fn cosine(&self, other: &Self) -> f32 {
        let ((ours, our_rest), (theirs, their_rest)) = (self.0.as_chunks::<8>(), other.0.as_chunks::<8>());
        let sums = (ours.iter().zip(theirs))
            .fold([0.0; 8], |sums: [f32; 8], (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
        sums.into_iter().chain(our_rest.iter().zip(their_rest).map(|(a, b)| a * b)).sum()
    }
}

/// How near each vector is to the query's, from 0 for the farthest to 1 for the nearest. Models differ in
/// the range of cosines that they use, and this makes them all weigh the same.
pub(crate) fn similarities(query: &Vector, vectors: &[Vector]) -> Vec<f32> {
    let mut cosines: Vec<_> = vectors.iter().map(|vector| query.cosine(vector)).collect();
    let (least, most) = cosines.iter().fold((1.0f32, -1.0f32), |(a, b), &c| (a.min(c), b.max(c)));
    for cosine in &mut cosines {
        *cosine = if least < most { (*cosine - least) / (most - least) } else { cosine.max(0.0) };
    }
    cosines
}
