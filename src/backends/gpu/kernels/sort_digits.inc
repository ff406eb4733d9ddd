// One pass of lowering/stable_sort.h. A group takes a chunk of the keys, one for each thread.
#ifndef SORT_DIGITS_INC
#define SORT_DIGITS_INC

INPUT(Ints, keys)
PARAMETER(int, count)
PARAMETER(int, key_limit)
PARAMETER(int, shift)
PARAMETER(int, digits)  // How many values a digit has: a power of two, at most 2 * kThreads.
PARAMETER(int, chunks)

SHARED(int, chunk_digits, kThreads)

FN int own_place() { return group_index() * kThreads + thread_index(); }
FN int own_key() { return int(min(uint(keys.at[own_place()]), uint(key_limit))); }

FN void load_digits() {
  chunk_digits[thread_index()] = own_place() < count ? (own_key() >> shift) & (digits - 1) : -1;
  sync_group();
}

// Among the chunk's first `end` keys. Neighbouring threads read the same word, which is as fast as one reading it.
FN int occurrences(int digit, int end) {
  int found = 0;
  for (int i = 0; i < end; ++i) found += chunk_digits[i] == digit ? 1 : 0;
  return found;
}

#endif
