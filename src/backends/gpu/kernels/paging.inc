// The page table, as ops/paged_cache.h describes it.
#ifndef PAGING_INC
#define PAGING_INC

INPUT(Ints, page_table)
PARAMETER(int, slot_pages)

CONSTANT int kPageTokens = 64;

FN int cache_row(int slot, int position) {
  return page_table.at[slot * slot_pages + position / kPageTokens] * kPageTokens + position % kPageTokens;
}

#endif
