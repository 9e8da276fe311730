#pragma once

#include "ops/declarable/declarable_op.h"

// Ops on text, which is UTF-8.
namespace sd::ops {

/// x, y: each string of x followed by that of y, with broadcasting.
SD_DECLARE_OP(string_concat);

/// x: the parts of each string along a new last axis, padded with empty strings; and how many each has, as i64.
/// S: the delimiter; if it is empty, any run of white space. I: the most cuts per string = -1, for no limit.
SD_DECLARE_OP(string_split);

enum class CaseChange : int64_t { None, Lower, Upper };
/// x, stop words: the strings of x, which is [n] or [1, n], without the stop words; one empty string if none is left.
/// I: a CaseChange. B: stop words match only in the same case = false.
SD_DECLARE_OP(string_normalize);

/// x: whether all of each string matches a pattern in RE2's syntax, in time linear in its length. S: the pattern.
SD_DECLARE_OP(regex_full_match);

/// x, keys, values, fallback: for each element of x, the value of the last key that equals it, or else the fallback.
/// Keys and values may be strings or numbers. NaN equals NaN.
SD_DECLARE_OP(lookup);

enum class TermWeight : int64_t { Count, Presence, WeightedCount };
/// x, pool, starts, columns, weights?: how often each n-gram of the pool occurs in each row of x, which is [length] or
/// [rows, length] and holds strings or integers. The pool lists its 1-grams from starts[0] on, its 2-grams from
/// starts[1] on, and so forth; `columns` gives each one's place in the result, and `weights` each column's weight.
/// I: the shortest n-gram, the longest, the most items skipped between those of an n-gram, a TermWeight.
SD_DECLARE_OP(ngram_counts);

}  // namespace sd::ops
