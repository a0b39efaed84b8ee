//! Inputs on which a library's defaults commonly give a wrong value, lose data or hide a mistake. Every driver runs these.

mod soft_float64;
