//! The whole programs that compute. bench/programs has their definitions.

use peers::*;
use rayon::prelude::*;
use std::mem::swap;

fn insertion_sort(keys: &mut [u64]) {
    for i in 1..keys.len() {
        let (key, mut j) = (keys[i], i);
        while j > 0 && keys[j - 1] > key {
            keys[j] = keys[j - 1];
            j -= 1;
        }
        keys[j] = key;
    }
}

fn partition(keys: &mut [u64]) -> usize {
    let last = keys.len() - 1;
    keys.swap(last / 2, last);
    let (pivot, mut below) = (keys[last], 0);
    for i in 0..last {
        let key = keys[i];
        keys.swap(i, below);
        below += usize::from(key < pivot);
    }
    keys.swap(last, below);
    below
}

fn quicksort(keys: &mut [u64]) {
    let count = keys.len();
    if count <= 16 {
        return insertion_sort(keys);
    }
    let middle = partition(keys);
    let (left, right) = keys.split_at_mut(middle);
    if count > 2048 {
        rayon::join(|| quicksort(&mut right[1..]), || quicksort(left));
    } else {
        quicksort(left);
        quicksort(&mut right[1..]);
    }
}

pub fn run_sort(n: u64) {
    let sum = |keys: &[u64]| keys.iter().fold(0, |sum, key| key.wrapping_add(sum));
    let mut keys: Vec<u64> = (0..n).map(splitmix64).collect();
    let (before, start) = (sum(&keys), Stopwatch::start());
    quicksort(&mut keys);
    report_ms("sort", start);
    check(sum(&keys) == before && keys.windows(2).all(|pair| pair[0] <= pair[1]), "sort");
}

const BLOCK: usize = 64;

fn times_vector(matrix: &[f64], vector: &[f64]) -> Vec<f64> {
    matrix.chunks(vector.len()).map(|row| row.iter().zip(vector).map(|(a, b)| a * b).sum()).collect()
}

fn multiply_band(a: &[f64], b: &[f64], c: &mut [f64], n: usize) {
    c.fill(0.0);
    for left in (0..n).step_by(BLOCK) {
        let right = n.min(left + BLOCK);
        for first in (0..n).step_by(BLOCK) {
            for (a_row, c_row) in a.chunks(n).zip(c.chunks_mut(n)) {
                for k in first..n.min(first + BLOCK) {
                    let scale = a_row[k];
                    for (to, from) in c_row[left..right].iter_mut().zip(&b[k * n + left..]) {
                        *to += scale * from;
                    }
                }
            }
        }
    }
}

pub fn run_matmul(n: u64) {
    let matrix = |seed: u64| (0..n * n).map(|i| (splitmix64(seed + i) % 8) as f64).collect::<Vec<_>>();
    let (a, b, n) = (matrix(0), matrix(n * n), n as usize);
    let mut c = vec![-1.0; n * n];
    let start = Stopwatch::start();
    c.par_chunks_mut(BLOCK * n).zip(a.par_chunks(BLOCK * n)).for_each(|(c, a)| multiply_band(a, &b, c, n));
    report_ms("matmul", start);
    let probe: Vec<f64> = (1..=n).map(|i| i as f64).collect();
    check(times_vector(&c, &probe) == times_vector(&a, &times_vector(&b, &probe)), "matmul");
}

const CELLS: usize = 65536;
const GRAIN: usize = 2048;

/// `from` begins one cell to the left of `to`.
fn diffuse(from: &[u32], to: &mut [u32]) {
    for (cell, near) in to.iter_mut().zip(from.windows(3)) {
        *cell = (near[0] + 2 * near[1] + near[2]) / 4;
    }
}

pub fn run_stencil(n: u64) {
    let rod = || (0..CELLS as u64 + 2).map(|i| (splitmix64(i) % (1 << 30)) as u32).collect::<Vec<_>>();
    let (mut from, mut to, start) = (rod(), rod(), Stopwatch::start());
    for _ in 0..n {
        to[1..=CELLS].par_chunks_mut(GRAIN).enumerate().for_each(|(k, part)| diffuse(&from[k * GRAIN..], part));
        swap(&mut from, &mut to);
    }
    report_ms("stencil", start);
    let (mut want, mut spare) = (rod(), rod());
    for _ in 0..n {
        diffuse(&want, &mut spare[1..=CELLS]);
        swap(&mut want, &mut spare);
    }
    check(from == want, "stencil");
}
