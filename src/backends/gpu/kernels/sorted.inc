// The result of lowering/stable_sort.h.
#ifndef SORTED_INC
#define SORTED_INC

INPUT(Ints, sorted_keys)
INPUT(Ints, origins)
PARAMETER(int, key_count)

FN int keys_below(int key) {
  int low = 0;
  int high = key_count;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (sorted_keys.at[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

#endif
