//! Arrays and expressions: views, writes and whole programs.

mod programs;
mod reshaping;
mod spellings;
mod views;
mod writes;
